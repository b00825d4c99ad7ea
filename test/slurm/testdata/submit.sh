#!/usr/bin/env bash
# Submits a script, waits for it, and prints "CODE:SIGNAL" for each of its jobs, in the order of their
# array indexes. If Slurm refuses the script, it prints "refused: " and the reason.
set -euo pipefail

if ! refusal=$(env -u PWD -u SHLVL sbatch --quiet "$@" 2>&1); then
  echo "refused: $refusal"
  exit
fi
until [[ -z $(squeue --noheader) ]]; do
  if ((SECONDS > 120)); then
    echo "The job did not end within 2 minutes: $(squeue --noheader)" >&2
    exit 1
  fi
  sleep 0.25
done
squeue --noheader --states=all --array --Format=ArrayTaskID,exit_code | sort -n | awk '{print int($2 / 256) ":" $2 % 128}'
