#!/bin/bash
#SBATCH -J "two words"   # a comment
##SBATCH --nodes=7
# SBATCH --nodes=8
#SBATCH --nodes 1
#SBATCH --nodes=2

#SBATCH --ntasks-per-no=2 -t5
./show
#SBATCH --ntasks=9
