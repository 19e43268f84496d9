"""Snow ablation optimisation, and the paper's tent particle version of it (TPSAO-AMWNet, Eq. 20-31)."""

import math

import numpy as np

TENT_PEAK = 0.7
INERTIA, OWN_PULL, SOCIAL_PULL = 0.7, 1.5, 1.5


class Sao:
    def __init__(self, *, dimensions: int, particles: int, iterations: int, seed: int) -> None:
        if particles < 4:
            raise ValueError("the elite pool needs at least four particles")
        self.random, self.iterations, self.iteration = np.random.default_rng(seed), iterations, 0
        self.positions = 2 * self.first_positions(particles, dimensions) - 1
        self.best, self.best_loss = self.positions[0], math.inf

    def first_positions(self, particles: int, dimensions: int) -> np.ndarray:
        return self.random.random((particles, dimensions))  # Eq. 27

    def ask(self) -> np.ndarray:
        return self.positions.copy()

    def tell(self, losses: np.ndarray) -> None:
        if losses.min() < self.best_loss:
            self.best, self.best_loss = self.positions[losses.argmin()], losses.min()
        self.iteration += 1
        self.positions = self.moved(losses).clip(-1, 1)

    def moved(self, losses: np.ndarray) -> np.ndarray:
        positions, random = self.positions, self.random
        particles = len(positions)
        ranked = positions[np.argsort(losses, kind="stable")]
        elite = np.stack([self.best, ranked[1], ranked[2], ranked[: particles // 2].mean(0)])  # Eq. 22, 23
        time = min(1, self.iteration / self.iterations)
        melt = (0.35 + 0.25 * math.expm1(time) / (math.e - 1)) * math.exp(-time)  # Eq. 24
        exploring = random.permutation(particles) < particles // 2 + self.iteration - 1
        anchors = np.where(exploring[:, None], elite[random.integers(4, size=particles)], melt * self.best)
        blend = random.random((particles, 1))
        pull = blend * (self.best - positions) + (1 - blend) * (positions.mean(0) - positions)  # with Eq. 26
        return anchors + random.standard_normal(positions.shape) * pull  # Eq. 20, 25


class Tpsao(Sao):
    def __init__(self, *, dimensions: int, particles: int, iterations: int, seed: int) -> None:
        super().__init__(dimensions=dimensions, particles=particles, iterations=iterations, seed=seed)
        self.velocities = np.zeros_like(self.positions)
        self.own_best, self.own_best_losses = self.positions.copy(), np.full(particles, math.inf)

    def first_positions(self, particles: int, dimensions: int) -> np.ndarray:
        """Eq. 28, 29: each particle is the tent map of the one before."""
        rows = [self.random.random(dimensions)]
        for _ in range(particles):
            x = rows[-1]
            rows.append(np.where(x < TENT_PEAK, x / TENT_PEAK, (1 - x) / (1 - TENT_PEAK)))
        return np.stack(rows[1:])

    def moved(self, losses: np.ndarray) -> np.ndarray:
        before, improved = self.positions, losses < self.own_best_losses
        self.own_best[improved], self.own_best_losses[improved] = before[improved], losses[improved]
        own, social = self.random.random((2, *before.shape))
        pull = OWN_PULL * own * (self.own_best - before) + SOCIAL_PULL * social * (self.best - before)
        self.velocities = (INERTIA * self.velocities + pull).clip(-1 - before, 1 - before)  # Eq. 30, 31
        return super().moved(losses) + self.velocities  # Eq. 21
