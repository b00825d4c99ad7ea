#!/bin/bash
#SBATCH --nodes=2 --ntasks=12 --ntasks-per-node=6
srun --label hostname | sort
srun -n1 -N1 -l printf 'two\nlines\n'
srun -n1 -N1 --unbuffered echo unbuffered
