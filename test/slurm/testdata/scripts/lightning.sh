#!/bin/bash
#SBATCH --nodes=2
#SBATCH --gres=gpu:4
#SBATCH --ntasks-per-node=4
#SBATCH --mem=0
#SBATCH --time=0-02:00:00
export NCCL_DEBUG=INFO PYTHONFAULTHANDLER=1
srun ./show train.py --devices 4 --num_nodes "$SLURM_NNODES"
