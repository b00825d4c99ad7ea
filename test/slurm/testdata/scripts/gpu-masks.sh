#!/bin/bash
#SBATCH --nodes=1 --ntasks=4 --gres=gpu:4
srun --gpu-bind=mask_gpu:0x3,0xC ./show masks
srun --gpu-bind='map_gpu:0*2,1*2' ./show repeated
srun --gpu-bind=closest ./show closest
srun -n2 --gpu-bind=per_task:2 ./show two-each
