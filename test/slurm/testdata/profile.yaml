# What an administrator would write for the cluster of slurm.conf.
image: example/solver:1
defaultPartition: gpu
partitions:
  gpu: {coresPerNode: 64, gpusPerNode: 4, gpusOnRequest: true}
gpuTypes:
  a100: {}
constraints:
  a100: {}
modules:
  openmpi: {}
