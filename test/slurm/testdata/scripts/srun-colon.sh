#!/bin/bash
# RIGHT: 'first' once and 'second' once: a lone colon separates the parts of a heterogeneous step (srun(1)).
#SBATCH --nodes=2 --ntasks-per-node=1
srun -N1 -n1 echo first : -N1 -n1 echo second | sort
