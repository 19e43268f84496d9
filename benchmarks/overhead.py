"""What a run with nothing to do costs: `dvc repro` on many photos, and the flow on top of it.

python -m benchmarks.overhead FOLDER [--photos 6000]
"""

import argparse
import os
import socket
import statistics
import subprocess
import time
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.kills import SMALL_PARAMS, run_unbroken
from pestflow.project import create_project

CLASSES, REPEATS = 5, 3


def write_photos(folder: Path, count: int) -> None:
    """Small ones: an unchanged photo is never opened, so only their number matters."""
    chance = np.random.default_rng(0)
    for number in range(count):
        path = folder / f"class {number % CLASSES}" / f"{chance.bytes(8).hex()}.jpg"
        path.parent.mkdir(parents=True, exist_ok=True)
        pixels = chance.integers(0, 256, (12, 12, 3), dtype=np.uint8)
        Image.fromarray(pixels).resize((96, 96), Image.Resampling.BICUBIC).save(path)


def seconds(project: Path, *command: str) -> float:
    times = []
    for _ in range(REPEATS):
        start = time.perf_counter()
        output = subprocess.run(command, cwd=project, check=True, capture_output=True, text=True).stdout
        times.append(time.perf_counter() - start)
        if output.count("Running stage") != output.count("Running stage 'scan_"):
            raise RuntimeError(f"More than the scans ran:\n{output}")
    return statistics.median(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="a new folder for the project")
    parser.add_argument("--photos", type=int, default=6000)
    arguments = parser.parse_args()
    project = arguments.folder.absolute()
    create_project(project)
    write_photos(project / "photos", arguments.photos)
    detector, _, _ = SMALL_PARAMS.replace("steps: 60", "steps: 4").partition("classifiers:")
    (project / "params.yaml").write_text(
        f"{detector}classifiers:\n  pepper:\n    data: {{sources: [photos]}}\n    model: "
        "{backbone: resnet18, image_size: 32, batch_size: 128, epochs: 1, "
        "pretrained: false, learning_rate: 0.001}\n"
    )
    stages = len(run_unbroken(project))
    plain = seconds(project, "dvc", "repro")

    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    os.environ |= {
        "PREFECT_HOME": str(project / ".pestflow/prefect"),
        "PREFECT_API_URL": f"http://127.0.0.1:{port}/api",
    }
    with subprocess.Popen(
        ["pestflow", "serve", "--port", str(port)], cwd=project, stdout=subprocess.PIPE, text=True
    ) as server:
        try:
            next(line for line in server.stdout if line.startswith("Serving at"))
            flow = seconds(project, "pestflow", "run")
        finally:
            server.terminate()
    print(f"{arguments.photos} photos, {stages} stages, {os.cpu_count()} cores; median of {REPEATS}")
    print(f"{'dvc repro':32}{plain:6.1f} s")
    print(f"{'pestflow run, with a server':32}{flow:6.1f} s, {(flow - plain) / stages:.2f} s more a stage")


if __name__ == "__main__":
    main()
