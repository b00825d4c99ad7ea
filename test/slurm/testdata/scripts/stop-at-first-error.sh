#!/bin/bash
#SBATCH --ntasks=2
set -euo pipefail
trap 'echo "cleaning up after $?"' EXIT
srun sh -c '[ $SLURM_PROCID = 0 ] || exit 9'
echo "not reached"
