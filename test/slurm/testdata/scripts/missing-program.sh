#!/bin/bash
#SBATCH --ntasks=1
srun ./solver
echo "missing: $?"
touch plain
srun ./plain
echo "not executable: $?"
