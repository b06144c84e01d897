"""Steps of gradient ascent, with momentum, that do not depend on the size of the slopes."""

from dataclasses import dataclass

import numpy as np

from kurves.arrays import Array

_MOMENTUM, _MEMORY = 0.7, 0.9  # How much of the earlier slopes, and of their squares, is kept.


@dataclass(kw_only=True)
class Ascent:
    """The rate falls to 0 over `steps`. This is Adam, or a form of it with one scale for all."""

    rate: float
    steps: int
    each_at_its_own_pace: bool
    _taken: int = 0
    _mean: Array | float = 0.0
    _mean_square: Array | float = 0.0

    def step(self, slopes: Array) -> Array:
        squares = slopes**2 if self.each_at_its_own_pace else (slopes**2).mean()
        self._mean = _MOMENTUM * self._mean + (1 - _MOMENTUM) * slopes
        self._mean_square = _MEMORY * self._mean_square + (1 - _MEMORY) * squares
        rate = self.rate * (1 - self._taken / self.steps)
        self._taken += 1
        size = np.sqrt(self._mean_square / (1 - _MEMORY**self._taken) + 1e-20)
        return np.asarray(rate * self._mean / size)
