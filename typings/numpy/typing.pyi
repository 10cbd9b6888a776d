from collections.abc import Sequence
from typing import Any

from numpy import ndarray

type ArrayLike = ndarray | Sequence[Any] | float
type NDArray[Kind] = ndarray[Any, Kind]
