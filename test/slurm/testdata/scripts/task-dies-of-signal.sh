#!/bin/bash
#SBATCH --ntasks=2
srun sh -c '[ $SLURM_PROCID = 0 ] || kill -TERM $$'
echo "exit $?"
