#!/bin/bash
#SBATCH --job-name=solver
#SBATCH --partition=gpu
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=4
#SBATCH --time=01:00:00
#SBATCH --account=physics

module purge
module load openmpi
./show
srun ./show --input in.dat "$@"
