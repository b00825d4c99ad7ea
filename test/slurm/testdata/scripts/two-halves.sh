#!/bin/bash
#SBATCH --nodes=2 --ntasks-per-node=2
srun -N1 -n2 -r0 -o first.log sh -c 'echo "$(hostname) $SLURM_NTASKS"' &
srun -N1 -n2 -r1 -o second.log sh -c 'echo "$(hostname) $SLURM_NTASKS"' &
wait
