#!/bin/bash
#SBATCH --nodes=2 --ntasks-per-node=1
seq 5 >input
srun -l wc -l <input | sort
srun -l --input=none wc -l <input | sort
srun -l --input=input wc -l | sort
srun -n1 cat <<END
job $SLURM_JOB_NAME
END
