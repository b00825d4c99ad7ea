#!/bin/bash
#SBATCH --nodes=2
#SBATCH --gpus-per-node=4
for host in $(scontrol show hostnames); do echo "$host slots=$SLURM_GPUS_ON_NODE"; done >hostfile
./show deepspeed --hostfile hostfile
