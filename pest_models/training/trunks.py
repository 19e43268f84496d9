"""timm networks, with their pretrained weights or a clear error."""

import logging
from pathlib import Path
from typing import Any, cast

import timm
import torch
from torch import Tensor, nn

from pest_models.errors import PestflowError


def create_trunk(
    name: str,
    *,
    pretrained: bool,
    weights: str | None = None,
    keys: tuple[str, str] = ("backbone", "weights"),
    **options: Any,
) -> nn.Module:
    """The timm network `name`, with the local file `weights` in place of the hub's. Errors name `keys`."""
    if not timm.is_model(name):
        raise PestflowError(f"model.{keys[0]}: timm has no network called {name!r}")
    if not pretrained:
        return timm.create_model(name, pretrained=False, **options)
    if weights:
        if not Path(weights).is_file():
            raise PestflowError(f"model.{keys[1]}: there is no file {weights}")
        options["pretrained_cfg_overlay"] = {"file": weights}
    logging.getLogger("timm").setLevel(logging.ERROR)  # it warns about the classifier that a trunk leaves out
    try:
        return timm.create_model(name, pretrained=True, **options)
    except Exception as error:  # the hub, safetensors and torch each raise their own kinds
        cause = str(error).strip().partition("\n")[0] or type(error).__name__
        raise PestflowError(
            f"The pretrained weights of {name} could not be loaded ({cause}). "
            f"Set model.{keys[1]} to a local .safetensors file of that network."
        ) from error


class Normalise(nn.Module):
    """uint8 photos (N, H, W, 3) to the channels-last floats (N, 3, H, W) that a timm trunk expects."""

    mean: Tensor
    gain: Tensor

    def __init__(self, trunk: nn.Module) -> None:
        super().__init__()
        config = cast(dict[str, Any], trunk.pretrained_cfg)
        self.register_buffer("mean", 255 * torch.tensor(config["mean"]).view(1, 3, 1, 1))
        self.register_buffer("gain", 1 / (255 * torch.tensor(config["std"]).view(1, 3, 1, 1)))

    def forward(self, photos: Tensor) -> Tensor:
        return (photos.permute(0, 3, 1, 2).float() - self.mean) * self.gain
