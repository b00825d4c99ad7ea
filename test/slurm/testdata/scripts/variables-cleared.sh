#!/bin/bash
#SBATCH --nodes=2 --ntasks-per-node=2
unset SLURM_NTASKS SLURM_NPROCS SLURM_NTASKS_PER_NODE
srun hostname | sort
