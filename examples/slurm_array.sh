#!/bin/bash
# Sixteen workers share one study. Set ASKTELL_URL and ASKTELL_TOKEN, then in this folder: sbatch slurm_array.sh
#
# At the time limit, or when it is preempted, a worker gets SIGTERM and expires its trial.
# That costs no budget, and another worker runs the setting. Submit again to go on.

#SBATCH --job-name=asktell
#SBATCH --array=1-16
#SBATCH --time=04:00:00
#SBATCH --requeue

# With exec, signals that are sent to this script reach Python.
exec python slurm_worker.py
