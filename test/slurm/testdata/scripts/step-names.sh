#!/bin/bash
#SBATCH --job-name=pipeline --ntasks=2
srun --job-name=align ./show align
srun -J count -n1 --time=5 --mem=1G ./show count
