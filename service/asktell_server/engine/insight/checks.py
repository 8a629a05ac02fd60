"""Leave-one-out: how well each result is predicted by the others."""

import numpy as np

from asktell_server.engine.arrays import Array, Mask, Rows
from asktell_server.engine.model import MEDIAN_AND_INTERVAL, Model, intervals
from asktell_server.engine.models.forest import Forest
from asktell_server.engine.models.training import SHOCK, Surrogate
from asktell_server.spec.insights import Check

FEWEST = 6  # results, for one of them to stand out
MISS = 1.0  # deviation of all results: a smaller miss is more often the model's
APART = 3.0  # times the range of all the others


def checks(model: Model, outcome: str) -> list[Check]:
    history, surrogate = model.history, model.surrogates[outcome]
    ignored = np.array([] if isinstance(surrogate, Forest) else surrogate.fit.outliers, np.intp)
    mean, variance = _left_out(model, surrogate)
    if isinstance(surrogate, Surrogate) and len(ignored):
        moments = surrogate.posterior.at(history.trials.points[ignored])
        mean, variance = (
            np.append(mean, moments.mean),
            np.append(variance, moments.variance + surrogate.noise),
        )

    rows, sign = np.append(surrogate.rows, ignored), history.definition.signs[outcome]
    losses = history.trials.losses[rows, history.definition.outcomes.index(outcome)]
    set_aside = np.isin(rows, ignored)
    suspect = set_aside | _far_better(losses)
    if isinstance(surrogate, Surrogate) and len(rows) >= FEWEST:  # trees often agree and are wrong
        suspect |= abs(surrogate.standardize(losses) - mean) > (SHOCK * np.sqrt(variance)).clip(MISS)
    predictions = intervals(sign * surrogate.losses(mean, variance, MEDIAN_AND_INTERVAL))
    return [
        Check(
            trial=rows[i] + 1,
            measured=sign * losses[i],
            predicted=predictions[i],
            suspect=suspect.item(i),
            ignored=set_aside.item(i),
        )
        for i in np.argsort(rows)
    ]


def _far_better(losses: Array) -> Mask:
    """A slipped decimal point bends the model until it no longer surprises."""
    if len(losses) < FEWEST:
        return np.zeros(len(losses), bool)
    _, second, *_, worst = np.sort(losses / 4)
    return (worst > second) & ((second - losses / 4) / APART > worst - second)


def _left_out(model: Model, surrogate: Surrogate | Forest) -> tuple[Array, Array]:
    """The mean and the variance of each of its results, on the model's scale."""
    if isinstance(surrogate, Forest):
        return surrogate.trees.out_of_bag(surrogate.x)
    if model.curves:
        return _runs_left_out(model, model.curves, surrogate.rows)
    posterior = surrogate.posterior
    variance = 1 / np.square(posterior.root).sum(axis=0)
    return posterior.fitted + (posterior.noise - variance) * posterior.alpha, variance


def _runs_left_out(model: Model, curves: Surrogate, rows: Rows) -> tuple[Array, Array]:
    """A run's whole curve goes, since its earlier points would give away its end."""
    history, posterior, results = model.history, curves.posterior, model.history.curves()
    ends = np.column_stack([history.trials.points[rows], history.brevity(history.runs.reached[rows])])
    moments = np.empty((2, len(rows)))
    for index, (key, end) in enumerate(zip(history.trials.keys[rows], ends[:, None], strict=True)):
        own, point = results.keys[curves.rows] == key, posterior.process.points(end)
        cross = posterior.process.covariance(posterior.theta, point, posterior.known).value[0]
        root = posterior.root[:, own]
        pull = root.T @ (posterior.root @ cross)
        weights = np.linalg.solve(root.T @ root, pull)
        moments[:, index] = (
            posterior.mean(end)[0] - weights @ posterior.alpha[own],
            posterior.covariance(end)[0, 0].clip(0) + weights @ pull + curves.noise,
        )
    return moments[0], moments[1]
