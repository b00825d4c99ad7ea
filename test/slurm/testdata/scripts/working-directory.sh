#!/bin/bash
#SBATCH --ntasks=1
mkdir -p "run_$SLURM_JOB_ID/inner"
cd "run_$SLURM_JOB_ID" || exit
srun pwd
srun --chdir="$PWD/inner" pwd
srun -o here.log echo here
cd "$SLURM_SUBMIT_DIR" && pwd
