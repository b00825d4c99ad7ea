#!/bin/bash
#SBATCH --nodes=2 --ntasks-per-node=2
srun sh -c 'exit $((SLURM_PROCID * 5 % 7))'
echo "the highest code is $?"
srun sh -c 'exit 3'
