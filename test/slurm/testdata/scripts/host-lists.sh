#!/bin/bash
#SBATCH --nodes=2
scontrol show hostnames 'gpu[08-11],login1'
scontrol show hostlist a1,a2,a3,b7
scontrol show hostname "$SLURM_NODELIST" | paste -sd,
