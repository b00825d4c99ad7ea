#!/bin/bash
#SBATCH -N1 -n4 -c4
export SRUN_CPUS_PER_TASK=$SLURM_CPUS_PER_TASK
srun ./show all
srun -n2 ./show half
