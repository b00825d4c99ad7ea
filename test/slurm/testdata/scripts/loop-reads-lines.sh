#!/bin/bash
#SBATCH --ntasks=1
printf '%s\n' a b c >samples
while read -r sample; do srun echo "sample $sample" </dev/null; done <samples
