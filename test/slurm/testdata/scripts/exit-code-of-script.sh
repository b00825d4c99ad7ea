#!/bin/bash
#SBATCH --ntasks=2
srun true
exit 42
