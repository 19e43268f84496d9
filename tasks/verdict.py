"""What publishing decided about a model, kept for the report."""

import hashlib
import json
from dataclasses import asdict, dataclass
from pathlib import Path

from pest_models.atomic import durable_file
from pest_models.inference.card import CARD_FILE
from tasks.layout import Layout


@dataclass(frozen=True, kw_only=True)
class Verdict:
    published: bool
    reason: str  # one sentence
    metric: str  # as in the metrics file
    candidate: float | None = None  # this and the next: on the same photos
    champion: float | None = None
    change: dict[str, float] | None = None  # low and high: the 95% interval of candidate - champion
    photos: int = 0  # test photos that neither model learned from
    champion_version: str | None = None

    def sentence(self) -> str:
        if self.candidate is None or self.champion is None:
            return self.reason
        text = (
            f"{self.reason} Its {self.metric} is {self.candidate:.3f} against {self.champion:.3f} on "
            f"{self.photos} test photos that neither learned from"
        )
        if self.change is None:
            return f"{text}, in too few groups to say how sure that is."
        low, high = self.change["low"], self.change["high"]
        chance = ", so it may be chance" if low <= 0 <= high else ""
        return f"{text}; the change lies between {low:+.3f} and {high:+.3f} (95% interval){chance}."


def write_verdict(paths: Layout, verdict: Verdict) -> None:
    text = json.dumps(asdict(verdict) | {"evaluation": _evaluation(paths)}, indent=2)
    with durable_file(paths.verdict) as file:
        file.write(f"{text}\n".encode())


def read_verdict(paths: Layout) -> Verdict | None:
    """The verdict on the present model; none if it is about an earlier one."""
    if not paths.verdict.is_file():
        return None
    fields = json.loads(paths.verdict.read_bytes())
    return Verdict(**fields) if fields.pop("evaluation") == _evaluation(paths) else None


def _evaluation(paths: Layout) -> str:
    files: list[Path] = [paths.results("evaluate") / name for name in (CARD_FILE, "metrics.json")]
    return hashlib.sha256(b"".join(file.read_bytes() for file in files if file.is_file())).hexdigest()[:16]
