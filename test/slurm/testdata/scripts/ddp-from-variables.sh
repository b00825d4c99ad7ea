#!/bin/bash
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=2
#SBATCH --gpus-per-node=2
export WORLD_SIZE=$((SLURM_NNODES * SLURM_NTASKS_PER_NODE))
srun bash -c 'echo "rank $SLURM_PROCID of $WORLD_SIZE uses GPU $SLURM_LOCALID of $CUDA_VISIBLE_DEVICES on $(hostname)"' | sort
