"""What can be set for a classifier, and the presets that supply the rest."""

from dataclasses import dataclass, field, replace
from typing import Literal

SEARCHABLE = ("batch_size", "beta", "gamma", "trunk_rate", "weight_decay")
COMPANION_RATE = 0.001


@dataclass(frozen=True, kw_only=True)
class SearchSettings:
    method: Literal["tpsao", "sao", "rime", "random", "tpe"] = "tpsao"
    particles: int = field(default=4, metadata={"ge": 4})  # points asked for in an iteration
    iterations: int = field(default=3, metadata={"ge": 1})  # moves of the swarm after its first placing
    rates: tuple[float, float] = (1e-4, 1e-2)  # bounds of the learning rate
    also: dict[str, tuple[float, float]] = field(default_factory=dict)  # other settings, with their bounds
    grid: int = field(default=5, metadata={"ge": 2})  # values a setting is rounded to, both bounds included
    trial_share: float = field(default=0.25, metadata={"gt": 0, "le": 1})  # of the final training's steps
    cluster: str | None = None  # address of a Dask scheduler that runs the trials

    def __post_init__(self) -> None:
        if self.rates[0] <= 0:
            raise ValueError("search.rates must be above 0")
        for name, (low, high) in {"rates": self.rates, **self.also}.items():
            if not 0 <= low < high:
                raise ValueError(f"search: the bounds of {name} must be [low, high], from 0 up")
        if unknown := sorted(set(self.also) - set(SEARCHABLE)):
            raise ValueError(
                f"search.also: {unknown[0]} cannot be searched; these can: {', '.join(SEARCHABLE)}"
            )


@dataclass(frozen=True, kw_only=True)
class ClassifierSettings:
    preset: Literal["fast", "paper"] = "fast"

    backbone: str = "vit_small_patch14_dinov2.lvd142m"  # any timm name
    pretrained: bool = True
    weights: str | None = None  # a local file to use in place of the trunk's download
    frozen_share: float = field(default=0.7, metadata={"ge": 0, "le": 1})  # of a pretrained trunk's blocks
    # A second pretrained network, trained whole. The two make different mistakes, and are averaged.
    companion: str | None = "mobilenetv3_large_100.ra_in1k"
    companion_weights: str | None = None  # a local file to use in place of its download
    arpc: bool = True
    mtdfa: bool = True
    rival: Literal["pyramid", "cbam", "halo", "polarized"] | None = None  # another module, after those two
    image_size: int = field(default=224, metadata={"ge": 32, "le": 1024})  # side of the network's input

    loss: Literal["wfr", "cross-entropy", "poly"] = "wfr"
    gamma: float = field(default=2.0, metadata={"ge": 0})  # how far WfrLoss favours hard photos
    beta: float = field(default=0.01, metadata={"ge": 0})  # weight of the logits' norm in WfrLoss
    class_weights: dict[str, float] | None = None  # by class name, others 1; null derives them

    recipe: Literal["modern", "paper"] = "modern"  # optimiser, schedule and transforms
    epochs: int | None = field(default=None, metadata={"ge": 1})  # null follows the dataset's size
    batch_size: int = field(default=8, metadata={"ge": 2})
    learning_rate: float | None = field(default=None, metadata={"gt": 0})  # null searches for it
    trunk_rate: float = field(default=0.1, metadata={"gt": 0})  # a pretrained trunk's share of that rate
    views: int = field(default=3, metadata={"ge": 1})  # augmented copies of a photo that frozen blocks see
    weight_decay: float = field(default=0.05, metadata={"ge": 0})
    expand_to: int | None = field(default=None, metadata={"ge": 1})  # photos in all, after expansion
    search: SearchSettings = field(default_factory=SearchSettings)

    folds: int | None = field(default=None, metadata={"ge": 2})  # also cross-validate, by group

    def __post_init__(self) -> None:
        if any(weight <= 0 for weight in (self.class_weights or {}).values()):
            raise ValueError("class_weights must be above 0")
        if self.search.also.get("batch_size", (2, 2))[0] < 2:
            raise ValueError("search.also: batch_size must be at least 2")

    def of_companion(self) -> "ClassifierSettings | None":
        """A plain fine-tuning. There is none without pretraining."""
        if not (self.companion and self.pretrained):
            return None
        return replace(
            self,
            backbone=self.companion,
            weights=self.companion_weights,
            companion=None,
            frozen_share=0.0,
            arpc=False,
            mtdfa=False,
            rival=None,
            batch_size=2 * self.batch_size,  # its batch norm needs more photos
            learning_rate=COMPANION_RATE,
            trunk_rate=1.0,
        )


PRESETS: dict[str, ClassifierSettings] = {
    "fast": ClassifierSettings(),
    "paper": ClassifierSettings(
        preset="paper",
        backbone="resnext50_32x4d",
        pretrained=False,
        frozen_share=0.0,
        companion=None,
        image_size=224,
        recipe="paper",
        epochs=200,
        batch_size=32,
        weight_decay=0.0,
        expand_to=6315,
        search=SearchSettings(particles=50, iterations=100, grid=41, trial_share=0.01),
    ),
}
