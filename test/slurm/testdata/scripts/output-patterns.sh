#!/bin/bash
#SBATCH -J patterns -N2 --ntasks-per-node=2
#SBATCH -o %u-%N-%x-100%%.log
srun -o 'task-%j.%s-%2t.log' sh -c 'echo $SLURM_PROCID'
srun -o 'node-%n-%N.log' -e 'errors-%J.log' sh -c 'echo $SLURM_NODEID; echo trouble >&2'
echo done
