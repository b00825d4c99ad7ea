#!/bin/bash
#SBATCH --job-name=rows
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=2
#SBATCH --time=00:05:00

set -e
srun python3 rows.py
