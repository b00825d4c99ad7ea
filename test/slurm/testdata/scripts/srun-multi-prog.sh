#!/bin/bash
# RIGHT: task 0 prints 'leader' and task 1 'helper' (srun(1), MULTIPLE PROGRAM CONFIGURATION).
#SBATCH --nodes=2 --ntasks-per-node=1
printf '0 echo leader\n1 echo helper\n' > roles.conf
srun --multi-prog roles.conf | sort
