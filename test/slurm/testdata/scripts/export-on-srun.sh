#!/bin/bash
#SBATCH --ntasks=1
export A=1 B=2
srun --export=ALL,C=3 /bin/sh -c 'echo "$A,$B,$C"'
srun --export=A,C=3 /bin/sh -c 'echo "$A,$B,$C"'
srun --export=NONE /bin/sh -c 'echo "$A,$B,$C $SLURM_PROCID $SLURM_JOB_ID"'
