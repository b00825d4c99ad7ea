#!/bin/bash
#SBATCH --nodes=2 --ntasks-per-node=2
srun -N1 -n2 --exclude="$(hostname)" ./show
