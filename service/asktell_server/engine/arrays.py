"""Names for the array types that the engine passes around."""

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Mask = NDArray[np.bool_]
Rows = NDArray[np.intp]
Keys = NDArray[np.uint64]
Random = np.random.Generator
