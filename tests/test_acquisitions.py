"""The acquisitions against known values, quadrature, Monte Carlo and finite differences."""

import numpy as np
import pytest
from pydantic import TypeAdapter
from scipy import integrate, stats

from asktell_server.engine.acquisition.bound import scheduled_beta
from asktell_server.engine.acquisition.choice import function_of
from asktell_server.engine.acquisition.draws import Draws
from asktell_server.engine.acquisition.entropy import entropy_search
from asktell_server.engine.acquisition.function import Stakes
from asktell_server.engine.acquisition.max_value import max_value_entropy
from asktell_server.engine.acquisition.outlook import Outlook
from asktell_server.engine.acquisition.predictive import given_all_positive
from asktell_server.engine.acquisition.rules import expected_improvement, log_h
from asktell_server.engine.acquisition.thompson import thompson
from asktell_server.engine.models.features import Features
from asktell_server.engine.models.gp import Posterior
from asktell_server.engine.models.kernels import Stationary, rbf
from asktell_server.engine.models.process import Process
from asktell_server.engine.searches.box import Box
from asktell_server.engine.searches.embedding import Embedding
from asktell_server.engine.searches.region import BoxRegion
from asktell_server.spec import parts
from asktell_server.spec.acquisitions import ACQUISITIONS
from helpers import categorical, real, whole
from numerics import PROCESSES, SPACE, slopes, space_of

ARMS = space_of(categorical("arm", ["a", "b"]))
LINE = space_of(real("x"))
EVERY = [*ACQUISITIONS, {"type": "ei", "augmented": True}]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def build(options, outlook, space, rng, margin=0.0):
    region = BoxRegion(space, space.sample(1, rng)[0], Box.of(space), rng)
    options = TypeAdapter(parts.Acquisition).validate_python(options)
    stakes = Stakes(space, margin, outlook.noise, results=9, at_once=3)
    return function_of(options).build(stakes, outlook, region, rng)


def two_arms(noise, apart=0):
    """Two independent normals of unit variance: a prior variance of 2, and one result of that noise each."""
    process = Process(Stationary(rbf, ARMS.categorical), Features(ARMS.categorical), offset=0)
    results = np.array([0.0, 2 * apart])
    return Outlook.of(
        Posterior.given(process, np.log([0.01, 2]), ARMS.everything(), results, np.full(2, 2)), noise
    )


def on_a_line():
    process, x = (
        Process(Stationary(rbf, LINE.categorical), Features(LINE.categorical), offset=0),
        np.array([[0.1], [0.45], [0.9]]),
    )
    return Posterior.given(process, np.log([0.2, 1]), x, np.array([0.5, -0.4, 0.2]), np.full(3, 0.01))


def sampled(posterior, points, rng, count=200_000):
    return rng.multivariate_normal(posterior.mean(points), posterior.covariance(points), count, method="eigh")


def test_log_h_at_known_values():
    known = [-0.9189385332, -2.4851210257, -16.744301163, -55.553122036, -808.29856836]
    assert log_h(np.array([0.0, -1, -5, -10, -40]))[0] == pytest.approx(known, rel=1e-10)


@pytest.mark.parametrize("z", [-1e7, -1001, -999, -30, -1, 0, 0.5, 8, 50, 1e7])
def test_log_h_has_its_slope_everywhere(z):
    at = np.array([float(z)])
    assert log_h(at)[1] == pytest.approx(
        slopes(lambda z: log_h(z)[0][0], at, 1e-6 * max(abs(z), 1)), rel=1e-5
    )


@pytest.mark.parametrize("mean", [-2.0, 0.3, 3.0])
def test_expected_improvement_is_its_integral(mean):
    integral, _ = integrate.quad(lambda loss: (0.5 - loss) * stats.norm.pdf(loss, mean, 0.8), -12, 0.5)
    assert np.exp(expected_improvement(0.5)(np.array(mean), np.array(0.64)).value) == pytest.approx(integral)


@pytest.mark.parametrize(
    ("acquisition", "outlook", "known"),
    [
        ("kg", two_arms(noise=1), 0.2820947918),
        ("kg", two_arms(noise=1, apart=1), 0.0251272708),
        ("pes", two_arms(noise=0), 0.1915900515),
    ],
)
def test_known_values_on_two_arms(rng, acquisition, outlook, known):
    worth = build(acquisition, outlook, ARMS, rng)(ARMS.everything())
    assert np.exp(worth.value) == pytest.approx([known] * 2, abs=1e-9 if acquisition == "kg" else 1e-6)


@pytest.mark.parametrize(("noise", "known"), [(1, 0.0867788622), (0, np.log(2) - 0.5)])
def test_entropy_search_on_two_arms(rng, noise, known):
    outlook, arms = two_arms(noise), ARMS.everything()
    with_many_draws = entropy_search(outlook, Draws(outlook, arms), rng, draws=2**17)
    assert np.exp(with_many_draws(arms).value) == pytest.approx([known] * 2, rel=0.01)
    assert np.exp(build("es", outlook, ARMS, rng)(arms).value) == pytest.approx([known] * 2, rel=0.12)


def test_max_value_entropy_at_known_values():
    known = [1.4099688009, 0.6931471806, 0.3165537645, 0.0782607720]
    score = max_value_entropy(np.array(1.0))(1 + 3 * np.array([-2.0, 0, 1, 2]), np.array(9.0))
    assert np.exp(score.value) == pytest.approx(known, abs=1e-10)


@pytest.mark.parametrize("g", [-30.0, -1, 7.9, 8.1, 40, 1e4])
def test_max_value_entropy_has_its_slope_everywhere(g):
    rule, at = max_value_entropy(np.array(0.0)), np.array([g])
    assert rule(at, np.array(1.0)).by_mean == pytest.approx(
        slopes(lambda g: rule(g, np.array(1.0)).value[0], at, 1e-4), rel=1e-4
    )


def test_the_schedules_of_beta():
    assert scheduled_beta(space_of(whole("n", 1, 1000)), step=10) == pytest.approx(
        2 * np.log(1e5 * np.pi**2 / 0.6)
    )
    assert scheduled_beta(LINE, step=10) == pytest.approx(
        2 * np.log(200 * np.pi**2 / 0.3 * 100 * np.log(40) ** 0.5)
    )


def test_the_knowledge_gradient_is_the_expected_fall_of_the_lowest_mean(rng):
    posterior, line, points = on_a_line(), np.linspace(0, 1, 201)[:, None], np.array([[0.3], [0.6], [0.8]])
    covariance, results = (
        posterior.covariance(np.vstack([points, line])),
        stats.norm.ppf(np.arange(0.5, 2000) / 2000),
    )
    tilts = covariance[:3, 3:] / np.sqrt(covariance.diagonal()[:3, None] + 0.05)
    afterwards = posterior.mean(line) + results[:, None, None] * tilts
    expected = posterior.mean(line).min() - afterwards.min(axis=2).mean(axis=0)
    assert np.exp(build("kg", Outlook.of(posterior, 0.05), LINE, rng)(points).value) == pytest.approx(
        expected, rel=0.05
    )


def test_expectation_propagation_finds_the_moments_of_a_cone(rng):
    offsets, directions, draws = rng.random(4), rng.normal(size=(4, 5)), rng.normal(size=(400_000, 5))
    inside = draws[np.all(offsets + draws @ directions.T > 0, axis=1)]
    [centre], [spread] = given_all_positive(offsets[None], directions[None])
    assert centre == pytest.approx(inside.mean(axis=0), abs=0.03)
    assert spread == pytest.approx(np.cov(inside.T), abs=0.05)


def test_thompson_picks_each_place_as_often_as_it_is_the_optimum(rng):
    posterior, line = on_a_line(), np.linspace(0, 1, 40)[:, None]
    picks = [build("thompson", Outlook.of(posterior), LINE, rng)(line).value.argmax() for _ in range(150)]
    chances = np.bincount(sampled(posterior, line, rng, 20_000).argmin(axis=1) // 8) / 20_000
    assert stats.chisquare(np.bincount(np.array(picks) // 8, minlength=5), 150 * chances).pvalue > 0.01


@pytest.mark.parametrize("kernel", ["matern52", "matern32", "rbf", "periodic"])
def test_thompson_draws_have_the_posteriors_mean_and_covariance(rng, kernel):
    process, points = PROCESSES[kernel], SPACE.sample(6, rng)
    points[3:, 1:] = points[0, 1:]
    points[3:, 0] = (points[0, 0] + [0.25, 0.5, 0.75]) % 1
    posterior = Posterior.given(
        process, process.prior.mean, SPACE.sample(6, rng), rng.normal(size=6), np.full(6, 0.5)
    )
    draws = np.array([-thompson(Outlook.of(posterior), rng)(points).value for _ in range(500)])
    white = np.linalg.solve(
        np.linalg.cholesky(posterior.covariance(points)), (draws - posterior.mean(points)).T
    )
    assert white.mean(axis=1) == pytest.approx(np.zeros(6), abs=0.15)
    assert np.cov(white) == pytest.approx(np.eye(6), abs=0.22)


def test_a_thompson_draw_is_one_smooth_function(rng):
    draw = build("thompson", Outlook.of(on_a_line()), LINE, rng)(np.linspace(0, 1, 1001)[:, None]).value
    assert abs(np.diff(draw, 2)).max() < 1e-3


@pytest.mark.parametrize(
    ("acquisition", "utility"),
    [
        ("ei", lambda values, best: np.maximum(best - values, 0)),
        ("pi", lambda values, best: 1.0 * (values < best)),
        ("ucb", lambda values, _: (2 * np.pi) ** 0.5 * abs(values - values.mean(0)) - values.mean(0)),
    ],
)
def test_a_greedy_pick_is_worth_what_it_adds_to_the_batch(rng, acquisition, utility):
    posterior, points = on_a_line(), np.array([[0.3], [0.7], [0.52], [0.6], [1.0]])
    best = posterior.fitted.min()
    each = utility(sampled(posterior, points, rng), best - 0.1)
    together = each[:, :2].max(axis=1, keepdims=True)
    estimates = [
        np.exp(
            build(
                acquisition,
                Outlook.drawn(posterior.believing(points[:2]), 0, best, points[:2], rng),
                LINE,
                rng,
                0.1,
            )(points[2:]).value
        )
        for _ in range(30)
    ]
    assert np.mean(estimates, axis=0) == pytest.approx(
        (np.maximum(each[:, 2:], together) - together).mean(axis=0), rel=0.06
    )


@pytest.mark.parametrize(
    ("acquisition", "kernel", "greedy"),
    [(each, "matern52", greedy) for each in EVERY for greedy in (False, True)]
    + [(each, kernel, True) for each in ("ei", "kg") for kernel in PROCESSES]
    + [("thompson", "periodic", True)],
    ids=str,
)
def test_every_acquisition_has_its_gradient(rng, acquisition, kernel, greedy):
    process, running = PROCESSES[kernel], SPACE.sample(2, rng)
    posterior = Posterior.given(
        process, process.prior.mean, SPACE.sample(15, rng), rng.normal(size=15), np.full(15, 0.1)
    )
    believed = Outlook(posterior.believing(running), 0.05, -0.5, running)
    worth = build(
        acquisition,
        Outlook.drawn(believed.posterior, 0.05, -0.5, running, rng) if greedy else believed,
        SPACE,
        rng,
    )
    pool = SPACE.sample(60, rng)
    points = pool[np.argsort(-worth(pool).value)[:18:3]]
    expected = slopes(lambda moved: worth(np.where(SPACE.categorical, points, moved)).value.sum(), points)
    assert abs(expected).max() > 0.01
    assert worth(points).gradient() == pytest.approx(expected, rel=1e-3, abs=1e-5)


def test_an_embedded_acquisition_has_its_gradient(rng):
    process, embedding = PROCESSES["rbf"], Embedding(SPACE, 2, seed=1)
    posterior = Posterior.given(
        process, process.prior.mean, SPACE.sample(15, rng), rng.normal(size=15), np.full(15, 0.1)
    )
    worth, points = embedding.lowered(build("ei", Outlook.of(posterior), SPACE, rng)), rng.random((8, 2))
    assert worth(points).gradient() == pytest.approx(
        slopes(lambda at: worth(at).value.sum(), points), rel=1e-4, abs=1e-6
    )
