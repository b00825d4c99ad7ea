#!/bin/bash
#SBATCH --array=0-6:3%1
#SBATCH --gpus=1
#SBATCH --output=seeds_%3a.out
srun ./show --seed "$SLURM_ARRAY_TASK_ID"
exit $((SLURM_ARRAY_TASK_ID == 3))
