#!/bin/bash
#SBATCH --nodes=2 --ntasks-per-node=2
printf '%s\n' worker-1 worker-0 worker-0 worker-1 >layout
export SLURM_HOSTFILE=$PWD/layout
srun --distribution=arbitrary sh -c 'echo "$SLURM_PROCID $(hostname)"' | sort
