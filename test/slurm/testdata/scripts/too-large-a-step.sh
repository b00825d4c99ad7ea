#!/bin/bash
#SBATCH --nodes=1 --ntasks=2 --gres=gpu:1
srun -N2 echo ran; echo "nodes: $?"
srun -n3 echo ran; echo "tasks: $?"
srun --gres=gpu:2 echo ran; echo "GPUs: $?"
srun -c2 echo ran; echo "CPUs: $?"
srun -w worker-7 echo ran; echo "host: $?"
