#!/bin/bash
# RIGHT: the number of all the node's CPUs: --exclusive allocates them all (sbatch(1), --exclusive and SLURM_CPUS_ON_NODE).
#SBATCH --nodes=2 --exclusive
[ "$SLURM_CPUS_ON_NODE" -ge "$(nproc)" ] && echo "the job has all CPUs"
