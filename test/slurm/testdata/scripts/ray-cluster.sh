#!/bin/bash
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --cpus-per-task=4
#SBATCH --gpus-per-task=1
nodes=($(scontrol show hostnames "$SLURM_JOB_NODELIST"))
srun --nodes=1 --ntasks=1 -w "${nodes[0]}" bash -c './show head >head.log; touch up; until [ -e done ]; do sleep 0.1; done' &
until [ -e up ]; do sleep 0.1; done
srun --nodes=1 --ntasks=1 -w "${nodes[1]}" ./show worker --address "${nodes[0]}:6379"
touch done
wait
