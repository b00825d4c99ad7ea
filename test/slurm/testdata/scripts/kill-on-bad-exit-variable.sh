#!/bin/bash
#SBATCH --nodes=2 --ntasks-per-node=1
export SLURM_KILL_BAD_EXIT=1
srun sh -c '[ $SLURM_PROCID = 1 ] && exit 4; exec sleep 600' || echo "the step failed"
