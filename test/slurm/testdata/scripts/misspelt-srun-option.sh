#!/bin/bash
#SBATCH --ntasks=2
srun --ntask-per-node=1 echo ran
echo "exit $?"
