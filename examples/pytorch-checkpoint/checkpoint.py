"""Saves or loads one checkpoint of all ranks with torch.distributed.checkpoint, which needs PyTorch 2.2 or later.

Each rank saves a shard of its own, and loads the shards of all. Tensors are on the GPU if there is one.
"""

import argparse
import os
import socket
import sys

import torch
import torch.distributed as dist
import torch.distributed.checkpoint as dcp

FOLDER = "checkpoint"
SHARD_SHAPE = (1024, 1024)


def shard_of(rank: int, device: torch.device) -> torch.Tensor:
    """Returns numbers that depend on the rank alone, so that any rank can check them."""
    return torch.randn(SHARD_SHAPE, generator=torch.Generator().manual_seed(rank)).to(device)


def save(rank: int, device: torch.device) -> str:
    dcp.save({f"shard{rank}": shard_of(rank, device)}, checkpoint_id=FOLDER)
    return "saved its shard"


def load(size: int, device: torch.device) -> str:
    state = {f"shard{rank}": torch.zeros(SHARD_SHAPE, device=device) for rank in range(size)}
    dcp.load(state, checkpoint_id=FOLDER)
    wrong = [rank for rank in range(size) if not torch.equal(state[f"shard{rank}"], shard_of(rank, device))]
    if wrong:
        sys.exit(f"FAILED: the shards of the ranks {wrong} are not what was saved")
    return f"loaded all {size} shards unchanged"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=["save", "load"])
    action = parser.parse_args().action

    rank, size = int(os.environ["SLURM_PROCID"]), int(os.environ["SLURM_NTASKS"])
    device, device_name = torch.device("cpu"), "cpu"
    if torch.cuda.is_available():
        device = torch.device("cuda", int(os.environ["SLURM_LOCALID"]) % torch.cuda.device_count())
        torch.cuda.set_device(device)
        device_name = f"{device}, {torch.cuda.get_device_name(device)}"
    # The ranks exchange only their plans, for which gloo will do. Unlike NCCL, it lets ranks share a GPU.
    dist.init_process_group("gloo", rank=rank, world_size=size)
    outcome = save(rank, device) if action == "save" else load(size, device)
    dist.barrier()
    dist.destroy_process_group()
    print(f"rank {rank} of {size} on {socket.gethostname()}: {outcome} ({device_name})\n", end="", flush=True)


if __name__ == "__main__":
    main()
