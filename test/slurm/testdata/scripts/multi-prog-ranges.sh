#!/bin/bash
#SBATCH --nodes=2 --ntasks=6 --ntasks-per-node=3
cat >coupled.conf <<'END'
# The ocean, the atmosphere, and the output server.
0-1,4 ./show ocean task=%t offset=%o
2     ./show atmosphere 'two words'
*     ./show server %t
END
srun -l --multi-prog coupled.conf
