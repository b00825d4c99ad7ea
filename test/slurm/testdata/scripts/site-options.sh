#!/bin/bash
#SBATCH --account=proj-42
#SBATCH --comment=nightly
#SBATCH --mail-type=NONE
#SBATCH --no-requeue
#SBATCH --hint=nomultithread
#SBATCH --ntasks=2
#SBATCH --ntasks-per-core=1
#SBATCH --open-mode=append
./show
srun --cpu-bind=none --mpi=none ./show step
