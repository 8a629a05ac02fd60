#!/bin/bash
# Sixteen workers share one study. Set ASKTELL_URL and ASKTELL_TOKEN, then: sbatch examples/slurm_array.sh
#
# At the time limit, or when it is preempted, a worker gets SIGTERM and expires its trial.
# That costs no budget, and another worker runs the setting. Submit again to go on.

#SBATCH --job-name=asktell
#SBATCH --array=1-16
#SBATCH --time=04:00:00
#SBATCH --requeue

# With exec, signals that are sent to this script reach Python.
exec python - <<'PYTHON'
import asktell


def train(rate, layers):
    return (rate - 0.01) ** 2 + abs(layers - 4)


parameters = {"rate": asktell.Float(1e-5, 1, log=True), "layers": asktell.Int(2, 12)}
study = asktell.Client().create_study("array", parameters, minimize="loss", budget=48)
study.optimize(train, progress=False)
PYTHON
