#!/bin/bash
# RIGHT: 36 CPUs on each node: without --cpus-per-task, each task is allocated one (sbatch(1), --cpus-per-task).
#SBATCH --nodes=2 --ntasks-per-node=36
echo "$SLURM_JOB_CPUS_PER_NODE"
srun true
