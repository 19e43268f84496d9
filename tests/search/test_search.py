import math
from contextlib import contextmanager

import numpy as np
import pandas as pd
import pytest

from benchmarks.optimisers import FUNCTIONS, minimise
from pest_models.errors import PestflowError
from pest_models.search import study
from pest_models.search.optimiser import METHODS
from pest_models.search.space import Axis
from pest_models.search.study import search


@pytest.mark.parametrize("method", METHODS)
def test_it_stays_in_bounds_whatever_the_losses(method):
    optimiser = METHODS[method](dimensions=3, particles=5, iterations=12, seed=0)
    for iteration in range(13):
        points = optimiser.ask()
        assert points.shape == (5, 3) and np.abs(points).max() <= 1
        optimiser.tell(np.where((points[:, 0] > 0.5) | (iteration == 0), math.inf, points.sum(1)))


@pytest.mark.parametrize("function", FUNCTIONS)
@pytest.mark.parametrize("method", ["tpsao", "sao", "rime"])
def test_it_beats_random_search_on_shifted_optima(method, function):
    ours, theirs = (
        [minimise(name, FUNCTIONS[function], seed) for seed in range(15)] for name in (method, "random")
    )
    assert np.median(ours) < np.median(theirs)


@pytest.mark.parametrize("method", METHODS)
def test_a_seed_fixes_the_search(method):
    first, again, other = (minimise(method, FUNCTIONS["sphere"], seed, 4, 2) for seed in (1, 1, 2))
    assert first == again != other


def test_an_axis_covers_its_bounds():
    assert [Axis("rate", 1e-4, 1e-2, 3).value(x) for x in (-1, -0.4, 0, 0.4, 1)] == [
        1e-4,
        1e-4,
        1e-3,
        1e-2,
        1e-2,
    ]
    assert [Axis("gamma", 0, 2, 3).value(x) for x in (-1, 0, 1)] == [0, 1, 2]
    assert Axis("batch_size", 8, 30, 3, whole=True).value(0) == 15


class Bowl:
    """Best at 0.002, diverged above 0.008, and killed after `lives` trials."""

    def __init__(self, lives=math.inf):
        self.tried, self.lives = [], lives

    def __call__(self, point, bar):
        if len(self.tried) >= self.lives:
            raise KeyboardInterrupt
        self.tried.append(point["rate"])
        loss = math.log(point["rate"] / 0.002) ** 2 if point["rate"] < 0.008 else math.nan
        return loss + 1, None if loss + 1 > bar else loss


def run(objective, particles=6, iterations=10, **options):
    optimiser = METHODS["tpsao"](dimensions=1, particles=particles, iterations=iterations, seed=0)
    return search(objective, [Axis("rate", 1e-4, 1e-2, 41)], optimiser, iterations, **options)


def test_the_papers_search_needs_few_trials():
    bowl = Bowl()
    searched = run(bowl, particles=50, iterations=100)
    assert len(bowl.tried) == len(set(bowl.tried)) == len(searched.trials) < 100
    assert searched.best["rate"] == pytest.approx(0.002, rel=0.01)
    assert set(searched.trials.status) == {"finished", "stopped", "diverged"}
    assert searched.convergence.best_loss.is_monotonic_decreasing


def test_a_killed_search_resumes_without_repeating_a_trial(tmp_path):
    whole, killed, resumed = Bowl(), Bowl(lives=8), Bowl()
    with pytest.raises(KeyboardInterrupt):
        run(killed, resume=tmp_path)
    pd.testing.assert_frame_equal(run(resumed, resume=tmp_path).trials, run(whole).trials)
    assert killed.tried + resumed.tried == whole.tried


def test_finishing_order_changes_nothing(monkeypatch):
    @contextmanager
    def backwards(objective, cluster):
        yield lambda points, bar: [(point, objective(point, bar)) for point in reversed(points)]

    in_order = run(Bowl())
    monkeypatch.setattr(study, "open_runner", backwards)
    pd.testing.assert_frame_equal(run(Bowl()).trials, in_order.trials)


def test_a_search_in_which_everything_diverges_says_so():
    with pytest.raises(PestflowError, match="diverged"):
        run(lambda point, bar: (math.inf, math.inf))
