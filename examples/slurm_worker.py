"""One task of slurm_array.sh. The first to start creates the study, and the others join it."""

import asktell


def train(rate: float, layers: int) -> float:
    return (rate - 0.01) ** 2 + abs(layers - 4)


if __name__ == "__main__":
    study = asktell.Client().create_study(
        "array",
        {"rate": asktell.Float(1e-5, 1, log=True), "layers": asktell.Int(2, 12)},
        minimize="loss",
        budget=48,
    )
    study.optimize(train, progress=False)
