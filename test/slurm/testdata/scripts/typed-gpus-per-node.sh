#!/bin/bash
#SBATCH --nodes=2
#SBATCH --gpus-per-node=a100:2
./show
srun ./show step
