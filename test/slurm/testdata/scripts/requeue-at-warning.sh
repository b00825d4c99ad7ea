#!/bin/bash
# RIGHT: a second attempt that prints "resumed and finished".
#SBATCH --nodes=1
#SBATCH --time=1
#SBATCH --requeue
#SBATCH --signal=B:USR1@50
[ "${SLURM_RESTART_COUNT:-0}" -gt 0 ] && { echo resumed and finished; exit 0; }
trap 'echo checkpoint saved; scontrol requeue "$SLURM_JOB_ID"; exit 0' USR1
sleep 300 & wait
