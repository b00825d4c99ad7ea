#!/bin/bash
#SBATCH --nodes=<nodes>
echo ran
