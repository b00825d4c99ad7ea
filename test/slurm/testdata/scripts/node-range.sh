#!/bin/bash
#SBATCH --nodes=1-2
#SBATCH --ntasks=1
./show
