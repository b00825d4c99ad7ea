#!/bin/bash
#SBATCH --nodes=2 --ntasks-per-node=1
srun -K sh -c '[ $SLURM_PROCID = 1 ] && exit 4; exec sleep 600'
echo "exit $?"
