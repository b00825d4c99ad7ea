#!/bin/bash
#SBATCH --nodes=1 --ntasks=4 --gpus-per-task=1
for i in 1 2 3 4; do
  srun --exact -n1 --gpus-per-task=1 bash -c 'touch "gpu.$CUDA_VISIBLE_DEVICES"; until [ "$(ls gpu.* | wc -l)" = 4 ]; do sleep 0.1; done' &
done
wait
ls gpu.*
