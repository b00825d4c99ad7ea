#!/bin/bash
#SBATCH -N2 -c2
#SBATCH --ntasks-per-node 4
#SBATCH --gpus-per-task 1
#SBATCH --gpu-bind=single:1
#SBATCH -t 1-12
./show
srun -K1 ./show
