#!/usr/bin/env bash
# Runs a command on the login node of a Slurm cluster that has the nodes worker-0 and worker-1.
#
#   [NODE_CPUS=64] [NODE_GPUS=4] with-slurm.sh FOLDER COMMAND...
#
# FOLDER holds Debian's packages, unpacked. The cluster has its own network, mounts and processes, so
# it changes nothing on the machine, several can run at once, and all of it ends with the command.
set -euo pipefail

if (($$ != 1)); then
  exec unshare --net --uts --mount --propagation slave --pid --fork --kill-child --mount-proc "$0" "$@"
fi
packages=$1 cpus=${NODE_CPUS:-64} gpus=${NODE_GPUS:-4}
shift

mount -t tmpfs -o mode=755 tmpfs /run
mkdir -p /run/{munge,slurm/{state,worker-0,worker-1},etc/slurm,usr/{bin,sbin},gpus}
cp "$(dirname "$0")/slurm.conf" /run/etc/slurm/
echo "NodeName=worker-[0-1] Sockets=1 CoresPerSocket=$cpus RealMemory=256000 Gres=gpu:a100:$gpus Feature=a100" >/run/etc/slurm/nodes.conf
echo "Name=gpu Type=a100 File=/run/gpus/nvidia[0-$((gpus - 1))] Flags=nvidia_gpu_env" >/run/etc/slurm/gres.conf
printf '%s\n' '127.0.0.1 localhost' '10.0.0.1 login' '10.0.0.10 worker-0' '10.0.0.11 worker-1' >/run/etc/hosts
# Slurm wants a device file for each GPU. These are copies of /dev/null.
for ((gpu = 0; gpu < gpus; gpu++)); do mknod "/run/gpus/nvidia$gpu" c 1 3; done
# Slurm finds its plugins where Debian would install them, and its daemons go by their own names.
for daemon in slurmctld slurmd slurmstepd; do ln -s "$daemon-wlm" "/run/usr/sbin/$daemon"; done
# Most centres run Red Hat or SUSE, where sh is bash.
ln -s bash /run/usr/bin/sh
mount -t overlay -o "lowerdir=/run/usr:$packages/usr:/usr" overlay /usr
mount -t overlay -o lowerdir=/run/etc:/etc overlay /etc

hostname login
ip link set lo up
ip link add switch type bridge
ip address add 10.0.0.1/24 dev switch
ip link set switch up

mungekey --create --keyfile /run/munge/key
munged --key-file /run/munge/key --log-file /run/munge/log --seed-file /run/munge/seed
slurmctld
for index in 0 1; do
  node=worker-$index
  ip netns add "$node"
  ip link add "$node" type veth peer name eth0 netns "$node"
  ip link set "$node" master switch up
  ip -n "$node" address add "10.0.0.1$index/24" dev eth0
  ip -n "$node" link set lo up
  ip -n "$node" link set eth0 up
  nsenter "--net=/run/netns/$node" unshare --uts sh -c "hostname $node && exec slurmd"
done

until [[ $(sinfo --noheader --states=idle --format=%D) == 2 ]]; do
  if ((SECONDS > 120)); then
    tail /run/slurm/*.log >&2
    echo "Slurm's nodes did not come up within 2 minutes." >&2
    exit 1
  fi
  sleep 0.2
done
# The shell stays, as the first process of a namespace must collect the daemons' orphans.
"$@" || exit
