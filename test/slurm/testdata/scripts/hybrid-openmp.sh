#!/bin/bash
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=2
#SBATCH --cpus-per-task=8
export OMP_NUM_THREADS=$SLURM_CPUS_PER_TASK
./show
srun --cpus-per-task="$SLURM_CPUS_PER_TASK" ./show
srun sh -c 'echo "$OMP_NUM_THREADS threads"'
