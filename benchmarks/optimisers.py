"""The search methods at equal cost, on standard functions whose optima are shifted off the centre.

python -m benchmarks.optimisers [--particles 50] [--iterations 100] [--dimensions 5] [--methods ...]
"""

import argparse
import math
from collections.abc import Callable

import numpy as np
import pandas as pd

from pest_models.search.optimiser import METHODS

Function = Callable[[np.ndarray], np.ndarray]

FUNCTIONS: dict[str, Function] = {
    "sphere": lambda x: (x**2).sum(1),
    "rastrigin": lambda x: ((5.12 * x) ** 2 + 10 - 10 * np.cos(2 * np.pi * 5.12 * x)).sum(1),
    "rosenbrock": lambda x: (
        100 * (2 * x[:, 1:] + 1 - (2 * x[:, :-1] + 1) ** 2) ** 2 + 4 * x[:, :-1] ** 2
    ).sum(1),
}


def minimise(
    method: str,
    function: Function,
    seed: int,
    particles: int = 50,
    iterations: int = 100,
    dimensions: int = 5,
) -> float:
    """The lowest value found."""
    optimum, best = np.random.default_rng(seed + 100).uniform(-0.8, 0.8, dimensions), math.inf
    optimiser = METHODS[method](dimensions=dimensions, particles=particles, iterations=iterations, seed=seed)
    for _ in range(iterations + 1):
        losses = function(optimiser.ask() - optimum)
        optimiser.tell(losses)
        best = min(best, losses.min())
    return best


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in {"particles": 50, "iterations": 100, "dimensions": 5, "seeds": 15}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    quick = [method for method in METHODS if method != "tpe"]  # TPE takes hours over 5,050 points
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=quick)
    options = parser.parse_args()
    size, seeds = (options.particles, options.iterations, options.dimensions), range(options.seeds)
    medians = {
        method: {
            name: np.median([minimise(method, function, seed, *size) for seed in seeds])
            for name, function in FUNCTIONS.items()
        }
        for method in options.methods
    }
    print(pd.DataFrame(medians).to_string(float_format="{:.3g}".format))


if __name__ == "__main__":
    main()
