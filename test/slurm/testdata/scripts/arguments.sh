#!/bin/bash
#SBATCH --ntasks=2
./show "$@"
srun ./show '' 'a "b' '$HOME' '*' -n 3 --help -- "$@"
srun -n1 -- ./show -N2
