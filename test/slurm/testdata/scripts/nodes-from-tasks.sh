#!/bin/bash
#SBATCH --ntasks=6
#SBATCH --ntasks-per-node=3
#SBATCH --gres=gpu:4
echo "$SLURM_NTASKS ranks on $SLURM_JOB_NUM_NODES nodes"
srun hostname | sort
