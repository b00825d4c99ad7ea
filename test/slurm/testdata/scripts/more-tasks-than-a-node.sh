#!/bin/bash
#SBATCH --ntasks=4
#SBATCH --cpus-per-task=32
./show
srun -c32 ./show step
