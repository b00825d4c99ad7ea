#!/bin/bash
#SBATCH --nodes=2 --ntasks-per-node=2 --gpus-per-node=2
SLURM_LABELIO=1 srun hostname | sort
SLURM_NTASKS=2 SLURM_NPROCS=2 srun hostname | sort
SLURM_DISTRIBUTION=cyclic srun -l hostname | sort
SLURM_GPU_BIND=map_gpu:1,0 srun -l sh -c 'echo $CUDA_VISIBLE_DEVICES' | sort
