#!/bin/bash
#SBATCH --gres=gpu:a100:2
#SBATCH --constraint=a100
#SBATCH --mem-per-gpu=2G
#SBATCH --cpus-per-gpu=4
./show
srun ./show step
