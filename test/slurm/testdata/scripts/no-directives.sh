#!/bin/bash
./show "$@"
srun ./show step
