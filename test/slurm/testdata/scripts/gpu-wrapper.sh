#!/bin/bash
#SBATCH --nodes=2 --ntasks-per-node=4 --gpus-per-node=4
cat >select_gpu <<'END'
#!/bin/bash
export CUDA_VISIBLE_DEVICES=$((3 - SLURM_LOCALID))
exec "$@"
END
chmod +x select_gpu
srun ./select_gpu ./show -in in.lj
