#!/bin/bash
#SBATCH --job-name=split
#SBATCH --output=%x.%j.out
#SBATCH --error=%x.%j.err
echo out
echo error >&2
srun sh -c 'echo step out; echo step error >&2'
