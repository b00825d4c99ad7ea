#!/bin/bash
#SBATCH --nodes=2 --ntasks=8 --ntasks-per-node=4
srun -m plane=2 ./show plane
srun --distribution=block:block ./show block
srun --distribution=cyclic:cyclic ./show cyclic
