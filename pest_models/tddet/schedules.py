"""How the rate changes during training. The paper's is in its section 2.2.5."""

import math

WARM_UP_STEPS = 500


def paper_rate(step: int, steps: int) -> float:
    """Up from a third in 500 steps (sooner in a short run), and down tenfold for the last quarter."""
    warm_up = min(WARM_UP_STEPS, max(steps // 4, 1))
    return min(1, (1 + 2 * step / warm_up) / 3) * (0.1 if step >= 0.75 * steps else 1)


def cosine_rate(step: int, steps: int) -> float:
    return min(1, (step + 1) / (0.05 * steps)) * (0.01 + 0.99 * (1 + math.cos(math.pi * step / steps)) / 2)
