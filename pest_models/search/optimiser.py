"""Ask and tell: an optimiser proposes points in [-1, 1] on every axis, and never runs the objective."""

from collections.abc import Callable
from typing import Protocol

import numpy as np

from pest_models.search.baselines import RandomSearch, Rime, Tpe
from pest_models.search.tpsao import Sao, Tpsao


class Optimiser(Protocol):
    def ask(self) -> np.ndarray:
        """The next points to try, (particles, dimensions)."""

    def tell(self, losses: np.ndarray) -> None:
        """The losses of the points last asked for. Lower is better, and a failure is infinite."""


METHODS: dict[str, Callable[..., Optimiser]] = {
    "tpsao": Tpsao,
    "sao": Sao,
    "rime": Rime,
    "random": RandomSearch,
    "tpe": Tpe,
}
