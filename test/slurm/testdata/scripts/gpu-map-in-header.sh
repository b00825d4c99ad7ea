#!/bin/bash
#SBATCH --nodes=2 --ntasks-per-node=4 --gpus-per-node=4
#SBATCH --gpu-bind=map_gpu:3,2,1,0
srun ./show
