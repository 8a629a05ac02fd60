"""The models against known values, textbook formulas and finite differences."""

import numpy as np
import pytest

from asktell_server.engine.models.curves import CurveProcess, at_full_fidelity, curves_at
from asktell_server.engine.models.evidence import Evidence
from asktell_server.engine.models.features import Features
from asktell_server.engine.models.gp import Posterior
from asktell_server.engine.models.kernels import Stationary, matern52
from asktell_server.engine.models.parzen import Parzen
from asktell_server.engine.models.process import Process
from asktell_server.engine.models.warp import Excess, Warp
from helpers import categorical, real
from numerics import PROCESSES, SPACE, slopes, space_of


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(params=PROCESSES)
def process(request):
    return PROCESSES[request.param]


@pytest.fixture
def theta(process, rng):
    return process.prior.mean + rng.normal(0, 0.3, len(process.prior))


def test_matern_at_one_length_scale():
    assert matern52(np.array(1.0))[0] == pytest.approx(0.5239941088, abs=1e-10)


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


def test_lying_is_conditioning_on_the_lie(process, theta, rng):
    x, points, z = SPACE.sample(18, rng), SPACE.sample(6, rng), np.r_[rng.normal(size=15), 2, 2, 2]
    noise = np.r_[np.full(15, 0.05), np.zeros(3)]
    lied_to = Posterior.given(process, theta, x[:15], z[:15], noise[:15]).assuming(x[15:], 2)
    assert lied_to.mean(points) == pytest.approx(
        Posterior.given(process, theta, x, z, noise).mean(points), abs=1e-4
    )


def test_the_terms_of_an_additive_posterior_add_up_to_it(rng):
    kernel = PROCESSES["additive"].main
    process, points = Process(kernel, Features(SPACE.categorical), offset=0), SPACE.sample(6, rng)
    posterior = Posterior.given(
        process, process.prior.mean, SPACE.sample(15, rng), rng.normal(size=15), np.full(15, 0.05)
    )
    terms = [kernel.component(posterior, group).mean(points[:, group]) for group in kernel.groups]
    assert sum(terms) == pytest.approx(posterior.mean(points))


def test_leave_one_out_is_leaving_one_out(process, theta, rng):
    x, z, noise = SPACE.sample(10, rng), rng.normal(size=10), np.full(10, 0.05)
    posterior = Posterior.given(process, theta, x, z, noise)
    others = Posterior.given(process, theta, x[1:], z[1:], noise[1:]).at(x[:1])
    assert posterior.surprises()[0] == pytest.approx(
        (z[0] - others.mean[0]) / (others.variance[0] + 0.05) ** 0.5
    )
    assert posterior.fitted == pytest.approx(posterior.mean(x))


@pytest.mark.parametrize("known_sd", [np.nan, 0.2])
def test_the_evidence_has_its_gradient(process, rng, known_sd):
    sd = np.where(np.arange(20) % 2, known_sd, np.nan)
    evidence = Evidence(process, True, SPACE.sample(20, rng), rng.exponential(size=20), sd, np.array(np.nan))
    theta = evidence.prior.mean + rng.normal(0, 0.5, len(evidence.prior))
    assert evidence.cost(theta)[1] == pytest.approx(
        slopes(lambda at: evidence.cost(at)[0], theta), rel=1e-4, abs=1e-5
    )


def test_fitting_finds_the_noise_and_the_parameter_that_matters(rng):
    x = rng.random((120, 2))
    losses = np.sin(6 * x[:, 0]) + rng.normal(0, 0.1, 120)
    process = Process(Stationary(matern52, np.zeros(2, bool)), Features(np.zeros(2, bool)))
    theta, _ = Evidence(
        process, False, x, losses - losses.min(), np.full(120, np.nan), np.array(np.nan)
    ).best(None)
    assert np.exp(theta[-2] / 2) * losses.std() == pytest.approx(0.1, rel=0.2)
    assert theta[1] > theta[0] + 1.5


def test_a_parzen_density_sums_to_one_and_is_what_its_samples_follow(rng):
    space = space_of(real("x"), categorical("c", list("abc")))
    parzen = Parzen(space, np.array([[0.05, 0], [0.7, 2]]), np.array([3.0, 1]), np.full(2, 0.1), stray=0.3)
    cells = np.array([[x, c] for c in range(3) for x in np.arange(0.0005, 1, 0.001)])
    masses = np.exp(parzen.log_density(cells)).reshape(3, 5, -1).sum(axis=2) / len(cells)
    x, c = parzen.sample(40_000, rng).T
    assert masses.sum() == pytest.approx(1, abs=1e-5)
    assert np.histogram2d(c, x, [3, 5], [[0, 3], [0, 1]])[0] / len(x) == pytest.approx(masses, abs=0.006)


@pytest.mark.parametrize("width", [0.03, 1, 1e13])
def test_the_warp_can_be_undone(rng, width):
    losses = 1e6 + rng.lognormal(size=30)
    excess = Excess.of(losses, robust=True)
    warp = Warp.of(excess(losses), width)
    z = warp(excess(losses))
    assert (z.mean(), z.std()) == pytest.approx((0, 1))
    assert excess.inverse(warp.inverse(z)) == pytest.approx(losses, abs=1e-8)


@pytest.fixture
def curves(rng):
    """A GP on five settings that were each seen at three fidelities."""
    process = CurveProcess(Stationary(matern52, SPACE.categorical), Features(SPACE.categorical))
    x = np.column_stack([SPACE.sample(5, rng).repeat(3, axis=0), np.tile([1, 0.4, 0], 5)])
    theta = process.prior.mean + rng.normal(0, 0.3, len(process.prior))
    return Posterior.given(process, theta, x, rng.normal(size=15), np.full(15, 0.05))


def test_the_gradient_of_the_curves_covariance(curves, rng):
    weights = rng.normal(size=(15, 15))
    weights += weights.T

    def covariance(theta):
        return curves.process.covariance(theta, curves.known, curves.known)

    expected = slopes(lambda theta: np.vdot(weights, covariance(theta).value), curves.theta)
    assert covariance(curves.theta).by_theta(weights) == pytest.approx(expected, abs=1e-6)


def test_the_posterior_at_full_fidelity_is_that_of_the_curves_ends(curves, rng):
    settings = SPACE.sample(70, rng)
    full, luck = at_full_fidelity(curves, settings)
    mean, covariance = curves_at(curves, settings, np.array([0.7]))
    assert full.fitted == pytest.approx(mean[:, -1])
    assert full.at(settings).variance + luck == pytest.approx(covariance[:, -1, -1])
    alone = np.column_stack([settings[[-1, -1]], [0.7, 0]])
    assert covariance[-1] == pytest.approx(curves.covariance(alone))


def test_a_rounding_error_beside_a_bound_gives_the_bound():
    space = space_of(real("rate", 0.01, 3, log=True))
    assert space.decode(np.array([[3e-16], [1 - 3e-16]])) == [{"rate": 0.01}, {"rate": 3}]
