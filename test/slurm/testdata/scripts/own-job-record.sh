#!/bin/bash
#SBATCH --job-name=record --nodes=2 --ntasks=4 --time=90
scontrol show job "$SLURM_JOB_ID" | grep -oE '\b(JobId|JobName|JobState|TimeLimit|NumNodes|NumTasks|Partition|BatchHost)=[^ ]+' | sort
squeue -h -j "$SLURM_JOB_ID" -o '%i %j %T %D %N %l %P'
