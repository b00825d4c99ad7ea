#!/bin/bash
#SBATCH --export=ALL,FLAVOUR=plain,LEVEL=2
./show
srun sh -c 'echo "$FLAVOUR $LEVEL $DATA"'
