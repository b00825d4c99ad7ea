#!/bin/bash
#SBATCH --nodes=2 --ntasks-per-node=2
for i in 1 2 3 4 5 6; do
  srun --exclusive -N1 -n1 sh -c "echo input $i: \$SLURM_NTASKS task >result.$i" &
done
wait
cat result.*
