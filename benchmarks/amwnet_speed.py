"""The paper's AMWNet against its plain rendering: training, prediction and peak memory.

    python -m benchmarks.amwnet_speed [--batch 32] [--steps 2]

Each figure comes from a process of its own. The first step warms up and is not timed; nothing is compiled.
"""

import argparse
import multiprocessing
import resource
import statistics
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path

import torch
from torch.nn import functional

from benchmarks.plain_amwnet import plain_amwnet
from pest_models.amwnet.deploy import export_network
from pest_models.amwnet.network import build_network
from pest_models.amwnet.settings import PRESETS
from pest_models.amwnet.training import criterion_for, optimizer_for
from pest_models.inference.card import ONNX_FILE
from pest_models.inference.runtime import for_each_photo, onnx_network
from pest_models.training.device import keep_freed_memory

SETTINGS, CLASSES = replace(PRESETS["paper"], learning_rate=0.001), 5
Work = Callable[[], object]


def plain_training(photos: torch.Tensor) -> Work:
    network = plain_amwnet(CLASSES).to(photos.device)
    optimizer = torch.optim.Adam(network.parameters())
    labels = torch.arange(len(photos), device=photos.device) % CLASSES

    def step() -> None:
        functional.cross_entropy(network(as_floats(photos)), labels).backward()
        optimizer.step()
        optimizer.zero_grad()

    return step


def tuned_training(photos: torch.Tensor) -> Work:
    keep_freed_memory()  # as the training loop does
    network = build_network(SETTINGS, CLASSES).to(memory_format=torch.channels_last).train()
    optimizer, criterion = optimizer_for(SETTINGS, network.back), criterion_for(SETTINGS, torch.ones(CLASSES))

    def step() -> None:
        criterion(network.back(network.front(photos)), torch.arange(len(photos)) % CLASSES).backward()
        optimizer.step()
        optimizer.zero_grad()

    return step


def plain_prediction(photos: torch.Tensor) -> Work:
    network = plain_amwnet(CLASSES).eval().requires_grad_(False)
    return lambda: network(as_floats(photos))


def tuned_prediction(photos: torch.Tensor) -> Work:
    """As `pestflow predict` runs it."""
    with tempfile.TemporaryDirectory() as folder:
        export_network(Path(folder), build_network(SETTINGS, CLASSES), photos.shape[1])
        network = onnx_network(Path(folder, ONNX_FILE))
    return lambda: for_each_photo(network, list(photos.numpy()[:, None]), "Predicting")


def as_floats(photos: torch.Tensor) -> torch.Tensor:
    return photos.permute(0, 3, 1, 2).contiguous() / 255


def measure(prepare: Callable[[torch.Tensor], Work], batch: int, steps: int) -> tuple[float, float]:
    """Milliseconds a photo, and the process's peak memory in GB."""
    work, seconds = prepare(torch.randint(256, (batch, 224, 224, 3), dtype=torch.uint8)), []
    for _ in range(steps + 1):
        started = time.perf_counter()
        work()
        seconds.append(time.perf_counter() - started)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    return 1000 * statistics.median(seconds[1:]) / batch, peak


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--batch", type=int, default=32)
    parser.add_argument("--steps", type=int, default=2)
    options = parser.parse_args()
    pairs = {"train": (plain_training, tuned_training), "predict": (plain_prediction, tuned_prediction)}
    print(
        f"{'':8} {'plain ms':>9} {'tuned ms':>9} {'faster':>7} {'plain GB':>9} {'tuned GB':>9} {'share':>6}"
    )
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
        for name, pair in pairs.items():
            (plain, plain_peak), (tuned, tuned_peak) = (
                pool.submit(measure, prepare, options.batch, options.steps).result() for prepare in pair
            )
            times = f"{plain:9.0f} {tuned:9.0f} {plain / tuned:6.2f}x"
            print(
                f"{name:8} {times} {plain_peak:9.2f} {tuned_peak:9.2f} {tuned_peak / plain_peak:6.2f}",
                flush=True,
            )


if __name__ == "__main__":
    main()
