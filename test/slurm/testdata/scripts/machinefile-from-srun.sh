#!/bin/bash
#SBATCH --nodes=2
#SBATCH --ntasks=5
srun hostname -s | sort >"hosts.$SLURM_JOB_ID"
uniq -c "hosts.$SLURM_JOB_ID" | awk '{print $2 ":" $1}'
echo "$SLURM_TASKS_PER_NODE"
