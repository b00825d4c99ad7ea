#!/bin/bash
#SBATCH --ntasks=1
export OMP_NUM_THREADS=${SLURM_CPUS_PER_TASK:-7}
echo "$OMP_NUM_THREADS threads, ${SLURM_MEM_PER_NODE:-no} memory, ${SLURM_GPUS_ON_NODE:-no} GPUs"
