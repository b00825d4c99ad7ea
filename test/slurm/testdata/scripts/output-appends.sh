#!/bin/bash
#SBATCH --ntasks=1
echo old | tee kept.log >replaced.log
srun -o kept.log --open-mode=append echo new
srun -o replaced.log echo new
srun -o /dev/null echo hidden
