#!/bin/bash
#SBATCH --time=2h
echo ran
