#!/bin/bash
#SBATCH --nodes 2
#SBATCH --ntasks 4
#SBATCH -G 4
#SBATCH --gpus-per-node=2
#SBATCH --mem-per-cpu=512
./show
srun -l ./show step
