#!/bin/bash
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --gres=gpu:4
#SBATCH --output=%x-%j.out
set -eo pipefail
export MASTER_ADDR=$(scontrol show hostnames "$SLURM_JOB_NODELIST" | head -n 1)
export LAUNCHER="./show launch --main_process_ip $MASTER_ADDR --num_processes $((SLURM_NNODES * 4)) --machine_rank \$SLURM_PROCID"
srun --wait=60 --kill-on-bad-exit=1 --jobid "$SLURM_JOB_ID" bash -c "$LAUNCHER"
