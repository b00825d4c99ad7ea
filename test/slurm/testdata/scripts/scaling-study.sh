#!/bin/bash
#SBATCH --nodes=2 --ntasks-per-node=4
for n in 1 2 3 4 8; do
  echo "$n tasks: $(srun -n $n hostname | sort | xargs)"
done
