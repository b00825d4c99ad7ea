#!/bin/bash
#SBATCH --nodes=1 --ntasks=2 --gres=gpu:2
srun --gres=none ./show prepare
srun --gres=gpu:1 -n1 ./show one
srun ./show all
