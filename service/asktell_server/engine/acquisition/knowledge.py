"""The knowledge gradient (Frazier et al. 2009; Scott et al. 2011), in logs.

After a result that surprises by Z standard deviations, minus the mean at each representer, and at the point
itself, is a line: height + slope Z. The knowledge gradient is the expected rise of the highest line.
"""

from collections.abc import Callable

import numpy as np
from scipy.special import ndtr

from asktell_server.engine.acquisition.draws import Draws
from asktell_server.engine.acquisition.function import Function, Stakes
from asktell_server.engine.acquisition.outlook import Outlook, Slopes, in_scenarios
from asktell_server.engine.acquisition.rules import density
from asktell_server.engine.acquisition.worth import Acquisition
from asktell_server.engine.arrays import Array, Random
from asktell_server.engine.searches.region import Region

MOST_SCENARIOS = 8
FAR = 10.0  # standard deviations, past which nothing happens
LEAST_GAIN = 1e-11


class KnowledgeGradient(Function):
    def build(self, stakes: Stakes, outlook: Outlook, region: Region, rng: Random) -> Acquisition:
        return knowledge_gradient(outlook, Draws.of_contenders(outlook, region, rng).representers(rng).points)


def _spans(heights: Array, slopes: Array) -> tuple[Array, Array]:
    """From where to where each line is the highest. The last axis runs over the lines."""
    steeper = slopes[..., :, None] - slopes[..., None, :]
    crossings = (heights[..., None, :] - heights[..., :, None]) / np.where(steeper, steeper, 1)
    start = crossings.max(axis=-1, where=steeper > 0, initial=-FAR).clip(max=FAR)
    return start, crossings.min(axis=-1, where=steeper < 0, initial=FAR).clip(start)


def knowledge_gradient(outlook: Outlook, representers: Array) -> Acquisition:
    rivals = -outlook.means(representers).T[:MOST_SCENARIOS]
    scenarios, count = rivals.shape
    unparallel = 1e-13 * np.arange(count + 1)

    def rule(means: Array, variance: Array, covariances: Array) -> tuple[Array, Callable[[], Slopes]]:
        heights = np.dstack([np.broadcast_to(rivals, (len(means), *rivals.shape)), -means[:, :scenarios]])
        heights -= heights.max(axis=2, keepdims=True)
        spread = np.sqrt(variance + outlook.noise)
        slopes = np.hstack([covariances, variance]) / spread
        start, end = _spans(heights, (slopes + unparallel)[:, None])
        by_heights, by_slopes = ndtr(end) - ndtr(start), (density(start) - density(end)).mean(axis=1)
        by_lines = (by_slopes * slopes).sum(axis=1, keepdims=True)
        gain = np.maximum(by_lines + (by_heights * heights).sum(axis=2).mean(axis=1, keepdims=True), 0)
        gain += LEAST_GAIN

        def gradient() -> Slopes:
            leads = heights.argmax(axis=2) == count
            by_variance = by_slopes[:, count:] / spread - by_lines / (2 * spread**2)
            by_means = in_scenarios(leads - by_heights[..., count], means) / scenarios
            return Slopes(by_means / gain, by_variance / gain, by_slopes[:, :count] / (spread * gain))

        return np.log(gain[:, 0]), gradient

    return outlook.joint(rule, outlook.posterior.covariances(representers, np.eye(count)))
