"""The engine against known values, textbook formulas and finite differences."""

import numpy as np
import pytest
from pydantic import TypeAdapter
from scipy import integrate, stats

from asktell_server.engine.acquisition.optimizer import Acquisition
from asktell_server.engine.acquisition.rules import (
    augmented_improvement,
    chance_below,
    expected_improvement,
    log_h,
)
from asktell_server.engine.models.evidence import Evidence
from asktell_server.engine.models.gp import Posterior
from asktell_server.engine.models.kernels import SHAPES, matern52
from asktell_server.engine.models.process import Process
from asktell_server.engine.models.warp import Excess, Warp
from asktell_server.engine.space import Space
from asktell_server.spec.parameters import Parameter
from helpers import categorical, real, whole

SPACE = Space(
    TypeAdapter(list[Parameter]).validate_python(
        [
            real("x"),
            categorical("c", list("abc")),
            whole("n", 1, 9),
            categorical("d", [True, False]),
            real("y"),
        ]
    )
)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(params=SHAPES)
def process(request):
    return Process(request.param, SPACE.categorical, robust=True)


@pytest.fixture
def theta(process, rng):
    return process.prior.mean + rng.normal(0, 0.3, len(process.prior))


def slopes(function, at, step=1e-6):
    """Central differences of a scalar function, in the shape of its argument."""
    nudges = step * np.eye(at.size).reshape(-1, *at.shape)
    return np.reshape([(function(at + each) - function(at - each)) / (2 * step) for each in nudges], at.shape)


def test_matern_at_one_length_scale():
    assert matern52(np.array(1.0))[0] == pytest.approx(0.5239941088, abs=1e-10)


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


def test_the_posterior_is_the_textbooks(process, theta, rng):
    x, points, z, noise = (
        SPACE.sample(15, rng),
        SPACE.sample(6, rng),
        rng.normal(size=15),
        rng.uniform(0.01, 0.1, 15),
    )
    both = process.points(np.vstack([x, points]))
    mean, joint = process.mean(both), process.covariance(theta, both, both).value
    weights = np.linalg.solve(joint[:15, :15] + np.diag(noise), joint[:15, 15:])
    covariance = joint[15:, 15:] - joint[15:, :15] @ weights
    moments = Posterior.given(process, theta, x, z, noise).at(points)
    assert moments.mean == pytest.approx(mean[15:] + weights.T @ (z - mean[:15]))
    assert moments.variance == pytest.approx(covariance.diagonal())
    assert moments.covariance_with(2) == pytest.approx(covariance[2])


def test_believing_is_conditioning_on_the_mean(process, theta, rng):
    x, pending, points, z = (
        SPACE.sample(15, rng),
        SPACE.sample(3, rng),
        SPACE.sample(6, rng),
        rng.normal(size=15),
    )
    posterior = Posterior.given(process, theta, x, z, np.full(15, 0.05))
    told = np.vstack([x, pending]), np.r_[z, posterior.mean(pending)], np.r_[np.full(15, 0.05), np.zeros(3)]
    expected, believed = (
        Posterior.given(process, theta, *told).at(points),
        posterior.believing(pending).at(points),
    )
    assert believed.mean == pytest.approx(expected.mean)
    assert believed.variance == pytest.approx(expected.variance, rel=1e-4)


def test_leave_one_out_is_leaving_one_out(process, theta, rng):
    x, z, noise = SPACE.sample(10, rng), rng.normal(size=10), np.full(10, 0.05)
    posterior = Posterior.given(process, theta, x, z, noise)
    others = Posterior.given(process, theta, x[1:], z[1:], noise[1:]).at(x[:1])
    assert posterior.surprises()[0] == pytest.approx(
        (z[0] - others.mean[0]) / (others.variance[0] + 0.05) ** 0.5
    )
    assert posterior.fitted == pytest.approx(posterior.mean(x))


def test_the_acquisition_has_its_gradient(process, theta, rng):
    posterior = Posterior.given(process, theta, SPACE.sample(15, rng), rng.normal(size=15), np.full(15, 0.01))
    believer = posterior.believing(SPACE.sample(2, rng))
    rules = [expected_improvement(-1), augmented_improvement(-1, 0.1, 1.4), chance_below(0.2, 0.1)]
    acquisition = Acquisition(list(zip([believer, believer, posterior], rules, strict=True)))
    points, ordered = SPACE.sample(4, rng), ~SPACE.categorical
    value, gradient = acquisition.with_gradient(points)
    assert value == pytest.approx(acquisition(points))
    expected = slopes(lambda moved: acquisition(np.where(ordered, moved, points)).sum(), points)
    assert gradient == pytest.approx(expected, rel=1e-4, abs=1e-6)


@pytest.mark.parametrize("known_sd", [np.nan, 0.2])
def test_the_evidence_has_its_gradient(process, rng, known_sd):
    sd = np.where(np.arange(20) % 2, known_sd, np.nan)
    evidence = Evidence(process, True, SPACE.sample(20, rng), rng.exponential(size=20), sd)
    theta = evidence.prior.mean + rng.normal(0, 0.5, len(evidence.prior))
    assert evidence.cost(theta)[1] == pytest.approx(
        slopes(lambda at: evidence.cost(at)[0], theta), rel=1e-4, abs=1e-5
    )


def test_fitting_finds_the_noise_and_the_parameter_that_matters(rng):
    x = rng.random((120, 2))
    losses = np.sin(6 * x[:, 0]) + rng.normal(0, 0.1, 120)
    process = Process("matern52", np.zeros(2, bool), robust=False)
    theta, _ = Evidence(process, False, x, losses - losses.min(), np.full(120, np.nan)).best(None)
    assert np.exp(theta[-2] / 2) * losses.std() == pytest.approx(0.1, rel=0.2)
    assert theta[1] > theta[0] + 1.5


@pytest.mark.parametrize("width", [0.03, 1, 1e13])
def test_the_warp_can_be_undone(rng, width):
    losses = 1e6 + rng.lognormal(size=30)
    excess = Excess.of(losses, robust=True)
    warp = Warp.of(excess(losses), width)
    z = warp(excess(losses))
    assert (z.mean(), z.std()) == pytest.approx((0, 1))
    assert excess.inverse(warp.inverse(z)) == pytest.approx(losses, abs=1e-8)
