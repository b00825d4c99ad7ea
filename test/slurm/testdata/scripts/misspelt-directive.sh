#!/bin/bash
#SBATCH --ntask-per-node=2
echo ran
