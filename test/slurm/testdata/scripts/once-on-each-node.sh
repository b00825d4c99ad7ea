#!/bin/bash
#SBATCH --nodes=2 --ntasks-per-node=4
srun --ntasks="$SLURM_NNODES" --ntasks-per-node=1 ./show stage-in
srun ./show solve
