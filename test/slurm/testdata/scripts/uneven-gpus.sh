#!/bin/bash
# RIGHT: accepted, with 3 GPUs over 2 nodes: --gpus is a total, and needs only one GPU for each node (sbatch(1), --gpus).
#SBATCH --nodes=2 --gpus=3
srun ./show
