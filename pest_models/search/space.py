"""From an optimiser's coordinates to settings."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Axis:
    """`steps` values from `low` to `high`, evenly spaced in the logarithm unless `low` is 0."""

    name: str
    low: float
    high: float
    steps: int
    whole: bool = False

    def value(self, coordinate: float) -> float:
        """The value whose equal share of [-1, 1] holds `coordinate`."""
        share = min(int((coordinate + 1) / 2 * self.steps), self.steps - 1) / (self.steps - 1)
        exact = self.low * (self.high / self.low) ** share if self.low else self.high * share
        return round(exact) if self.whole else min(max(float(f"{exact:.4g}"), self.low), self.high)
