"""The optimisers that TPSAO is compared with."""

import math
from typing import Any

import numpy as np

RIME_STEPS = 5  # in which the soft-rime search narrows


class RandomSearch:
    def __init__(self, *, dimensions: int, particles: int, iterations: int, seed: int) -> None:
        self.random, self.shape = np.random.default_rng(seed), (particles, dimensions)

    def ask(self) -> np.ndarray:
        return self.random.uniform(-1, 1, self.shape)

    def tell(self, losses: np.ndarray) -> None:
        """It learns nothing."""


class Rime:
    """Su et al. 2023: soft-rime search, hard-rime puncture and greedy selection."""

    def __init__(self, *, dimensions: int, particles: int, iterations: int, seed: int) -> None:
        self.random, self.iterations, self.iteration = np.random.default_rng(seed), iterations, 0
        self.proposed = self.random.uniform(-1, 1, (particles, dimensions))
        self.positions, self.losses = self.proposed.copy(), np.full(particles, math.inf)

    def ask(self) -> np.ndarray:
        return self.proposed.copy()

    def tell(self, losses: np.ndarray) -> None:
        improved = losses < self.losses
        self.positions[improved], self.losses[improved] = self.proposed[improved], losses[improved]
        self.iteration += 1
        random, shape, time = self.random, self.positions.shape, min(1, self.iteration / self.iterations)
        best = self.positions[self.losses.argmin()]
        factor = (
            random.uniform(-1, 1)
            * math.cos(10 * math.pi * time)
            * (1 - round(time * RIME_STEPS) / RIME_STEPS)
        )
        soft = np.where(
            random.random(shape) < math.sqrt(time),
            best + factor * random.uniform(-1, 1, shape),
            self.positions,
        )
        finite = np.isfinite(self.losses)
        badness = np.where(finite, self.losses / (np.linalg.norm(self.losses[finite]) or 1), 1)
        self.proposed = np.where(random.random(shape) < badness[:, None], best, soft).clip(-1, 1)


class Tpe:
    """Optuna's tree-structured Parzen estimator."""

    def __init__(self, *, dimensions: int, particles: int, iterations: int, seed: int) -> None:
        import optuna

        optuna.logging.set_verbosity(optuna.logging.WARNING)
        self.study = optuna.create_study(
            sampler=optuna.samplers.TPESampler(seed=seed, n_startup_trials=particles)
        )
        self.axes, self.particles = [str(axis) for axis in range(dimensions)], particles
        self.trials: list[Any] = []

    def ask(self) -> np.ndarray:
        self.trials = [self.study.ask() for _ in range(self.particles)]
        return np.array([[trial.suggest_float(axis, -1, 1) for axis in self.axes] for trial in self.trials])

    def tell(self, losses: np.ndarray) -> None:
        for trial, loss in zip(self.trials, losses, strict=True):
            self.study.tell(trial, float(loss))
