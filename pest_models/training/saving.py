"""A trained network on disk: safetensors and ONNX, neither of which can hold code."""

import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import Tensor, nn

from pest_models.datasets.tables import SPLITS, Dataset
from pest_models.errors import PestflowError
from pest_models.inference.card import ONNX_FILE, SEEN_FILE, WEIGHTS_FILE, Card


def describe_data(dataset: Dataset, *, generated: bool) -> dict[str, Any]:
    """A card's `data`."""
    photos = {split: len(dataset.used(split).images) for split in SPLITS}
    return {"fingerprint": dataset.fingerprint(), "generated": generated, "photos": photos}


def save_trained(folder: Path, network: nn.Module, card: Card, dataset: Dataset) -> None:
    """Write the weights, the card, and the list of photos that may never test this model."""
    folder.mkdir(parents=True, exist_ok=True)
    weights = {name: tensor.cpu().contiguous() for name, tensor in network.state_dict().items()}
    (folder / WEIGHTS_FILE).write_bytes(save(weights))
    card.save(folder)
    seen = sorted(set(dataset.used("train", "val").images.hash))
    (folder / SEEN_FILE).write_text("".join(f"{digest}\n" for digest in seen), encoding="utf-8")


def load_weights(folder: Path, network: nn.Module) -> nn.Module:
    """`network` with the folder's weights, in eval mode."""
    try:
        network.load_state_dict(load_file(folder / WEIGHTS_FILE))
    except (OSError, SafetensorError, RuntimeError) as error:
        cause = str(error).partition("\n")[0]
        raise PestflowError(f"{folder / WEIGHTS_FILE} is damaged or missing: {cause}") from error
    return network.eval()


def export_onnx(
    folder: Path,
    network: nn.Module,
    example: Tensor,
    *,
    outputs: list[str],
    free_axes: Mapping[int, str],
) -> None:
    """Write `network` as ONNX. Its input is `photos`, of any size along `free_axes`."""
    with warnings.catch_warnings(), torch.no_grad():
        warnings.simplefilter("ignore")
        # Tracing takes a second or two where torch.export takes twenty, handles torchvision's detectors,
        # and leaves no source paths in the file.
        torch.onnx.export(
            network.eval(),
            (example,),
            folder / ONNX_FILE,
            dynamo=False,
            opset_version=18,
            input_names=["photos"],
            output_names=outputs,
            dynamic_axes={"photos": dict(free_axes)},
        )
