"""One fixed runtime for each kind of device: torch on CUDA, ONNX Runtime everywhere else."""

import importlib
import os
import shutil
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

import numpy as np

from pest_models.datasets.cores import CORES, on_every_core
from pest_models.errors import PestflowError
from pest_models.inference.card import ONNX_FILE, Card

Network = Callable[[np.ndarray], list[np.ndarray]]  # from uint8 photos (N, H, W, 3)

Photo = TypeVar("Photo")
Result = TypeVar("Result")

THREADS = int(os.environ.get("OMP_NUM_THREADS", "").partition(",")[0] or 0) or CORES  # the limit torch obeys
# Cores get more done on a photo each than on one photo together. Each photo takes memory, hence the cap.
PHOTOS_AT_ONCE = min(THREADS, 4)
DEPLOY_MODULES = {"detector": "pest_models.tddet.deploy", "classifier": "pest_models.amwnet.deploy"}


def load_network(folder: Path, card: Card) -> Network:
    if not has_cuda():
        return onnx_network(folder / ONNX_FILE)
    from pest_models.training.device import as_network

    deployable = importlib.import_module(DEPLOY_MODULES[card.kind]).load_deployable(folder, card)
    return as_network(deployable.cuda())


def for_each_photo(answer: Callable[[Photo], Result], photos: Sequence[Photo], title: str) -> list[Result]:
    return list(on_every_core(answer, photos, title, PHOTOS_AT_ONCE))


def has_cuda() -> bool:
    if not shutil.which("nvidia-smi"):  # spares other machines the seconds that importing torch takes
        return False
    import torch

    return torch.cuda.is_available()


def onnx_network(path: Path) -> Network:
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    # A caller, and helpers that all callers share.
    options.intra_op_num_threads = 1 + THREADS - PHOTOS_AT_ONCE
    # Waiting threads would spin on the cores that decode the next photo.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    try:
        session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    except Exception as error:  # ONNX Runtime's errors share no other base class
        cause = str(error).partition("\n")[0]
        raise PestflowError(f"{path} is damaged or missing: {cause}") from error
    return lambda photos: session.run(None, {"photos": photos})
