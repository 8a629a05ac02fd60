"""Starts a private server and has four workers tune a simulated coating process."""

import math
import random
import tempfile
import time
from pathlib import Path

import asktell
from asktell_server.process import ServerProcess

BOILING_POINT = {"water": 100, "ethanol": 78, "acetone": 56}
SOLUBILITY = {"water": 0.7, "ethanol": 1.0, "acetone": 0.8}


def coat(temperature: float, flow: float, layers: int, nozzle: float, solvent: str) -> float:
    """Stands in for a slow, noisy experiment. Its true best is 95."""
    time.sleep(random.uniform(0.1, 0.4))
    if temperature > BOILING_POINT[solvent] + 40:
        raise RuntimeError("the solvent boiled off")
    drying = ((temperature - BOILING_POINT[solvent] + 10) / 45) ** 2
    spray = (math.log10(flow / nozzle) / 1.5) ** 2
    thickness = ((layers - 5) / 8) ** 2
    return 95 * SOLUBILITY[solvent] * math.exp(-drying - spray - thickness) + random.gauss(0, 0.5)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, ServerProcess(Path(folder, "demo.db")) as server:
        print(f"The server is at {server.url}. Four workers share one study.", flush=True)
        study = asktell.Client(server.url).create_study(
            "coating",
            parameters={
                "temperature": asktell.Float(20, 120, step=0.5),
                "flow": asktell.Float(0.01, 10, log=True),
                "layers": asktell.Int(1, 12),
                "nozzle": asktell.Ordinal([0.2, 0.4, 0.8]),
                "solvent": list(BOILING_POINT),
            },
            maximize="yield",
            budget=60,
        )
        print(study.optimize(coat, workers=4))


if __name__ == "__main__":
    main()
