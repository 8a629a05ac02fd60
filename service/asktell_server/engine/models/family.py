"""The GPs that a study's options leave to choose from."""

from dataclasses import dataclass, field

import numpy as np

from asktell_server.engine.arrays import Array, Mask
from asktell_server.engine.models.additive import Additive
from asktell_server.engine.models.curves import CurveProcess
from asktell_server.engine.models.features import Features
from asktell_server.engine.models.kernels import OWN_SD, SHAPES, Kernel, Stationary
from asktell_server.engine.models.periodic import Periodic
from asktell_server.engine.models.process import Process
from asktell_server.engine.state import Groups
from asktell_server.spec import parts
from asktell_server.spec.definition import Definition

FEW_MATTER = 1.5  # how far log length scales differ, where most parameters are expected to do nothing
FURTHEST = 40  # of a fixed log variance from that of the results


@dataclass(frozen=True)
class Family:
    options: parts.GaussianProcess
    features: Features
    groups: Groups = ()  # as given, or to start from
    largest_group: int | None = None  # if they are to be learnt
    own_sd: float = OWN_SD
    of_curves: bool = False  # whether points have a last coordinate for the fidelity
    _processes: dict[tuple[str, Groups], Process] = field(default_factory=dict, init=False)

    @classmethod
    def of(cls, options: parts.GaussianProcess, features: Features, definition: Definition) -> Family:
        search, columns = definition.resolved_method.search, list(definition.parameter_by_name)
        if not isinstance(search, parts.Additive):
            return cls(options, features, own_sd=FEW_MATTER if isinstance(search, parts.Rembo) else OWN_SD)
        names = search.groups or [[name] for name in columns]
        groups = tuple(tuple(map(columns.index, group)) for group in names)
        return cls(options, features, groups, search.dimensions)

    def process(self, shape: str, groups: Groups) -> Process:
        if (shape, groups) not in self._processes:
            self._processes[shape, groups] = self._process(
                self._kernel(shape, groups, self.features.categorical)
            )
        return self._processes[shape, groups]

    def _process(self, kernel: Kernel) -> Process:
        if self.of_curves:
            return CurveProcess(kernel, self.features)
        offset = 0 if self.options.signal_sd else 1  # a given signal is all the prior variance there is
        return Process(kernel, self.features, self.options.robust, offset)

    def _kernel(self, shape: str, groups: Groups, categorical: Mask) -> Kernel:
        if shape == "periodic":
            return Periodic(categorical)
        if groups:
            return Additive(SHAPES[shape], categorical, groups)
        return Stationary(SHAPES[shape], categorical, self.own_sd)

    def fixed_theta(self, process: Process, log_unit: float) -> Array:
        """theta as far as the options fix it, and NaN elsewhere. The unit is the loss that counts as 1."""
        options, dimensions = self.options, len(process.categorical)
        given = [options.length_scale, options.period, options.signal_sd, options.noise_sd]
        scale, period, *sds = np.log(np.array(given, float).clip(5e-324))  # None becomes NaN
        signal, noise = np.clip(2 * (np.array(sds) - log_unit), -FURTHEST, FURTHEST)
        # After the signal come a periodic kernel's periods. Any other kernel has no period to fix.
        rest, warp_width = len(process.prior) - dimensions - 1, np.nan
        return np.array([*[scale] * dimensions, signal, *[period] * rest, noise, warp_width])

    @property
    def all_fixed(self) -> bool:
        options = self.options
        period = options.period if options.kernel == "periodic" else 0
        fixed = None not in (options.length_scale, options.signal_sd, options.noise_sd, period)
        return fixed and not self.largest_group
