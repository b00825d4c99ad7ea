#!/bin/bash
#SBATCH --job-name=sweep
#SBATCH --array=1-3%1
#SBATCH --output=sweep_%A_%a.out
rates=(0 0.1 0.01 0.001)
./show --rate "${rates[$SLURM_ARRAY_TASK_ID]}"
