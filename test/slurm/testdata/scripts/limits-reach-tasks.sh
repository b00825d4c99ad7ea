#!/bin/bash
#SBATCH --nodes=2
ulimit -Ss 4000
umask 027
srun bash -c 'echo "$(ulimit -Ss) $(umask)"'
