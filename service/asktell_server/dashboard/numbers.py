"""Values as people read them: short, but never so short that different ones look alike."""

import math

from asktell_server.spec.fields import Scalar
from asktell_server.spec.parameters import FloatParameter, Parameter, label
from asktell_server.spec.replies import Interval

TYPED = 10  # characters. A number no longer than this was probably typed, and is shown whole.


def exactly(value: Scalar) -> str:
    return label(value) if isinstance(value, str) or abs(value) < 1e15 else str(value)


def _rounded(value: float, digits: int, within: float = math.inf) -> str:
    """That many digits of `within`, or of the value if that is smaller."""
    if 0 < within < abs(value):
        digits += math.floor(math.log10(abs(value))) - math.floor(math.log10(within))
    return exactly(float(f"{value:.{min(digits, 17)}g}"))


def roughly(value: float) -> str:
    return _rounded(value, 2)


def amount(value: float) -> str:
    whole = exactly(value)
    return whole if len(whole) <= TYPED else _rounded(value, 5, 100 if abs(value) < 1e15 else math.inf)


def estimate(interval: Interval) -> tuple[str, str, str]:
    """The mean and both ends, to the digits that the interval's width deserves."""
    width = max(interval.high - interval.low, 1e-12 * abs(interval.mean))
    mean, low, high = (_rounded(end, 3, 10 * width) for end in (interval.mean, interval.low, interval.high))
    return mean, low, high


def setting(value: Scalar | None, parameter: Parameter | None) -> str:
    """Steps, categories and what was told are shown whole."""
    if value is None:
        return ""
    whole = exactly(value)
    if (
        len(whole) <= TYPED
        or not isinstance(parameter, FloatParameter)
        or parameter.step
        or parameter.context
    ):
        return whole
    return _rounded(float(value), 5, parameter.high - parameter.low)
