#!/bin/bash
#SBATCH --export=NONE
echo "data: ${DATA:-unset}, $SLURM_EXPORT_ENV"
export MADE=here
srun /bin/sh -c 'echo "made: ${MADE:-unset}"'
unset SLURM_EXPORT_ENV
srun /bin/sh -c 'echo "made: ${MADE:-unset}"'
