#!/bin/bash
#SBATCH --nodes=1 --ntasks=2
srun --overcommit -n4 ./show
