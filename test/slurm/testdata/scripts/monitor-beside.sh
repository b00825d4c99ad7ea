#!/bin/bash
#SBATCH --nodes=2 --ntasks-per-node=2 --gpus-per-node=1
srun --overlap --ntasks-per-node=1 -n2 bash -c 'touch "watching.$SLURM_NODEID"; until [ -e done ]; do sleep 0.1; done' &
until [ -e watching.0 ] && [ -e watching.1 ]; do sleep 0.1; done
srun --overlap ./show
touch done
wait
