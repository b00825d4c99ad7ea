#!/bin/bash
#SBATCH --job-name=checkpoint
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --gpus-per-node=1
#SBATCH --time=00:10:00

set -e
srun python3 checkpoint.py save
srun python3 checkpoint.py load
