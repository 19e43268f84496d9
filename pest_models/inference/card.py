"""A model folder: the weights, the ONNX graph, and the card that says how to use them."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, get_args

from pest_models.datasets.cache import hash_file
from pest_models.datasets.settings import Kind
from pest_models.errors import PestflowError

FORMAT_VERSION = 1
CARD_FILE, WEIGHTS_FILE, ONNX_FILE = "model.json", "weights.safetensors", "model.onnx"
SEEN_FILE = "seen.txt"  # hashes of the photos that trained the model or chose its thresholds


@dataclass(frozen=True, kw_only=True)
class Card:
    kind: Kind
    classes: list[str]
    settings: dict[str, Any]  # resolved: the preset with its overrides
    preprocessing: dict[str, Any]
    thresholds: dict[str, Any] = field(default_factory=dict)  # all chosen on validation
    data: dict[str, Any] = field(default_factory=dict)  # see `describe_data`
    format_version: int = FORMAT_VERSION

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        # A network with one byte changed still loads, and gives wrong answers.
        present = [name for name in (WEIGHTS_FILE, ONNX_FILE) if (folder / name).is_file()]
        checksums = {name: hash_file(folder / name) for name in present}
        text = json.dumps(asdict(self) | {"checksums": checksums}, indent=2, ensure_ascii=False)
        (folder / CARD_FILE).write_text(text + "\n", encoding="utf-8")

    @classmethod
    def load(cls, folder: Path) -> "Card":
        path = folder / CARD_FILE
        if not path.is_file():
            raise PestflowError(f"{folder} is not a model folder: it has no {CARD_FILE}")
        try:
            fields = json.loads(path.read_bytes())
            if fields["format_version"] > FORMAT_VERSION:
                raise PestflowError(
                    f"{folder} holds a model of format {fields['format_version']}, and this pestflow "
                    f"reads up to {FORMAT_VERSION}: upgrade pestflow"
                )
            for name, checksum in dict(fields.pop("checksums", {})).items():
                if (folder / name).is_file() and hash_file(folder / name) != checksum:
                    raise PestflowError(
                        f"{folder / name} is damaged: it differs from the file that was saved"
                    )
            if fields["kind"] not in get_args(Kind):
                raise ValueError(f"no model is of the kind {fields['kind']}")
            return cls(**fields)
        except (ValueError, KeyError, TypeError) as error:
            raise PestflowError(f"{path} is damaged: {error}") from error
