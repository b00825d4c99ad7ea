"""All ranks write one HDF5 dataset through MPI-IO, and each then checks the rows of all."""

import sys

import h5py
import numpy
from mpi4py import MPI

FILE = "rows.h5"
COLUMNS = 250_000


def row_of(rank: int) -> numpy.ndarray:
    """Returns numbers that no other rank's row has."""
    return numpy.arange(rank * COLUMNS, (rank + 1) * COLUMNS, dtype=numpy.int64)


def main() -> None:
    world = MPI.COMM_WORLD
    with h5py.File(FILE, "w", driver="mpio", comm=world) as file:
        rows = file.create_dataset("rows", (world.size, COLUMNS), numpy.int64)
        with rows.collective:
            rows[world.rank] = row_of(world.rank)

    with h5py.File(FILE, "r", driver="mpio", comm=world) as file:
        wrong = sum(int(numpy.count_nonzero(file["rows"][rank] != row_of(rank))) for rank in range(world.size))
    wrong = world.allreduce(wrong)
    if wrong:
        sys.exit(f"FAILED: the ranks read {wrong} wrong numbers")
    if world.rank == 0:
        print(f"PASSED: each of {world.size} ranks read all {world.size * COLUMNS} numbers of {FILE}")


if __name__ == "__main__":
    main()
