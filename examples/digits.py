"""Four workers tune a neural network on scikit-learn's handwritten digits. Hopeless runs are stopped early.

python examples/digits.py [--epochs 600]
"""

import argparse
import tempfile
import warnings
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier
from threadpoolctl import threadpool_limits

import asktell
from asktell_server.process import ServerProcess

EPOCHS = 27  # of a full run
SPACE: dict[str, Any] = {
    "solver": ["adam", "sgd"],
    "rate": asktell.Float(1e-5, 1, log=True),
    "momentum": asktell.Float(0, 0.99, when={"solver": ["sgd"]}),
    "decay": asktell.Float(1e-6, 10, log=True),
    "width": asktell.Int(8, 256, log=True),
    "batch": asktell.Int(32, 512, log=True),
}


@cache
def digits() -> Any:
    images, labels = load_digits(return_X_y=True)
    return train_test_split(images / 16, labels, test_size=1 / 3, stratify=labels, random_state=0)


def losses(
    seed: int, solver: str, rate: float, decay: float, width: int, batch: int, momentum: float = 0
) -> Iterator[float]:
    """Trains epoch after epoch, and yields the log loss on images that are held out."""
    images, held_out, labels, answers = digits()
    network = MLPClassifier(
        hidden_layer_sizes=[width],
        solver=solver,
        learning_rate_init=rate,
        momentum=momentum,
        alpha=decay,
        batch_size=batch,
        random_state=np.random.RandomState(seed),
    )
    while True:
        network.partial_fit(images, labels, classes=range(10))
        chances = network.predict_proba(held_out)[np.arange(len(answers)), answers]
        yield float(-np.log(chances.clip(1e-15)).mean())


def train(trial: asktell.RunningTrial, epochs: int, **params: Any) -> float:
    for epoch, loss in enumerate(losses(trial.root, **params), 1):
        if trial.report(epoch, loss) or epoch == epochs:
            break
    return loss


def share_the_cores() -> None:
    threadpool_limits(1)
    warnings.simplefilter("ignore", RuntimeWarning)  # some settings diverge


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--epochs", type=int, default=600, help="in all")
    budget = parser.parse_args().epochs
    with tempfile.TemporaryDirectory() as folder, ServerProcess(Path(folder, "digits.db")) as server:
        study = asktell.Client(server.url).create_study(
            "digits", SPACE, minimize="loss", fidelity=asktell.Fidelity("epochs", 1, EPOCHS, budget)
        )
        with ProcessPoolExecutor(4, initializer=share_the_cores) as workers:
            print(study.optimize(train, executor=workers))
        trials = study.trials()
        settings, full = {trial.root for trial in trials}, [t for t in trials if t.fidelity == EPOCHS]
        spent = sum(trial.fidelity for trial in trials)
        print(f"{spent} epochs tried {len(settings)} settings, of which {len(full)} ran to the end.")


if __name__ == "__main__":
    main()
