"""A mixed space, every kind of GP on it, and finite differences."""

import numpy as np
from pydantic import TypeAdapter

from asktell_server.engine.models.additive import Additive
from asktell_server.engine.models.features import Features
from asktell_server.engine.models.kernels import SHAPES, Stationary, matern52
from asktell_server.engine.models.periodic import Periodic
from asktell_server.engine.models.process import Process
from asktell_server.engine.space import Space
from asktell_server.spec.parameters import Parameter
from helpers import categorical, real, whole


def space_of(*parameters):
    return Space(TypeAdapter(list[Parameter]).validate_python(parameters))


SPACE = space_of(
    real("x"), categorical("c", list("abc")), whole("n", 1, 9), categorical("d", [True, False]), real("y")
)
KERNELS = {name: Stationary(shape, SPACE.categorical) for name, shape in SHAPES.items()} | {
    "periodic": Periodic(SPACE.categorical),
    "additive": Additive(matern52, SPACE.categorical, ((4, 1, 0), (2,), (3,))),
}
PROCESSES = {
    name: Process(kernel, Features(SPACE.categorical), robust=name in SHAPES)
    for name, kernel in KERNELS.items()
}


def slopes(function, at, step=1e-6):
    """Central differences of a scalar function, in the shape of its argument."""
    nudges = step * np.eye(at.size).reshape(-1, *at.shape)
    return np.reshape([(function(at + each) - function(at - each)) / (2 * step) for each in nudges], at.shape)
