#!/bin/bash
#SBATCH --nodes=2 --ntasks-per-node=1
srun sh -c 'if [ $SLURM_PROCID = 0 ]; then touch failed; exit 1; fi; until [ -e failed ]; do sleep 0.1; done; sleep 0.5; echo survived'
echo "exit $?"
