"""Check and time the GPU path. Needs only `pest_models`, and no download: `python -m benchmarks.gpu`."""

import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from benchmarks import gpu_amwnet, plain_tddet
from benchmarks.made_up import dots
from pest_models.datasets.photos import open_photo
from pest_models.inference.detector import Detector
from pest_models.inference.runtime import onnx_network
from pest_models.tddet.deploy import write_onnx
from pest_models.tddet.evaluation import Trial
from pest_models.tddet.paper import PaperTDDet
from pest_models.tddet.pyramid import freeze_early_layers
from pest_models.tddet.recipes import Recipe, recipe_for
from pest_models.tddet.settings import PRESETS, DetectorSettings
from pest_models.training.loop import Row, train
from pest_models.training.saving import save_trained

STEPS, UNTIMED = 300, 100


def milliseconds(work: Callable[[], object], repeats: int = 30) -> float:
    """The median, once warm."""
    times = []
    for _ in range(repeats + 5):
        started = time.perf_counter()
        work()
        torch.cuda.synchronize()
        times.append(time.perf_counter() - started)
    return 1000 * float(np.median(times[5:]))


def check_fast(folder: Path) -> None:
    """`fast` learns, survives a stop, and gives the same counts through torch on the GPU as through ONNX."""
    dataset = dots(folder / "small", {"train": [30] * 12, "val": [30] * 8}, (320, 240), 11)
    settings = DetectorSettings(pretrained=False, steps=400)

    def stop_half_way(row: Row) -> None:
        if row["step"] > 200:
            raise KeyboardInterrupt

    try:
        train(
            recipe_for(dataset, settings, 0).job(),
            title="fast",
            resume=folder / "resume",
            on_check=stop_half_way,
        )
    except KeyboardInterrupt:
        recipe = recipe_for(dataset, settings, 0)
    trained = train(recipe.job(), title="fast", resume=folder / "resume")
    save_trained(folder / "model", trained.network, recipe.card(), dataset)
    write_onnx(folder / "model", recipe.card())
    on_gpu = Trial.run(Detector.load(folder / "model"), dataset.used("val"), "GPU").calibrated()
    onnx = replace(on_gpu.detector, network=onnx_network(folder / "model" / "model.onnx"))
    on_cpu = Trial.run(onnx, dataset.used("val"), "ONNX")
    scores = [trial.metrics()["ap50"] for trial in (on_gpu, on_cpu)]
    print(
        f"fast, stopped and resumed: AP50 {scores[0]:.3f} on the GPU, {scores[1]:.3f} through ONNX",
        flush=True,
    )
    assert min(scores) > 0.9 and abs(scores[0] - scores[1]) < 0.01
    for architecture in ("faster-rcnn", "retinanet", "fcos"):
        baseline = replace(PRESETS["paper-rv"], architecture=architecture, pretrained=False, steps=4)
        train(replace(recipe_for(dataset, baseline, 0).job(), checks=[]), title=architecture)
        print(f"{architecture} trains", flush=True)


def frozen_as_if_pretrained(recipe: Recipe) -> PaperTDDet:
    network = recipe.network
    assert isinstance(network, PaperTDDet)
    network.pyramid.frozen_norms = freeze_early_layers(network.pyramid.top_down.trunk)
    return network


def time_paper(folder: Path, preset: str) -> None:
    """At the fine resolution. The product loads JPEGs as it goes; the plain one has its photo on the GPU."""
    dataset = dots(folder / "large", {"train": [13] * 8, "val": [13]}, (1800, 1080), 41)
    settings = replace(PRESETS[preset], pretrained=False, mtm=False, steps=STEPS)

    recipe = recipe_for(dataset, settings, 0)
    network = frozen_as_if_pretrained(recipe).cuda().train()
    photo = recipe.job().batch(0, slice(None))[0].cuda()
    first = dataset.boxes[dataset.boxes.path == "train0.jpg"]
    boxes = torch.tensor(first[["xmin", "ymin", "xmax", "ymax"]].to_numpy() * 1333 / 1800).float().cuda()
    labels = torch.zeros(len(boxes), dtype=torch.long).cuda()
    learned = [weight for weight in network.parameters() if weight.requires_grad]
    optimizer = torch.optim.SGD(learned, 1e-4, momentum=0.9, weight_decay=1e-4)

    def plain_step() -> None:
        plain_tddet.loss(network, photo, boxes, labels).backward()
        torch.nn.utils.clip_grad_norm_(learned, 35)
        optimizer.step()
        optimizer.zero_grad()

    plain = milliseconds(plain_step)

    recipe = recipe_for(dataset, settings, 0)
    frozen_as_if_pretrained(recipe)
    clock = []

    def note_time(*_: object) -> Row:
        clock.append(time.perf_counter())
        return {}

    trained = train(replace(recipe.job(), checks=[UNTIMED], validate=note_time, score=None), title=preset)
    tuned = 1000 * (clock[1] - clock[0]) / (STEPS - UNTIMED)
    detector, file = recipe.detector(trained.network), dataset.used("val").files()[0]
    image = open_photo(file)
    print(
        f"{preset}: a step takes {tuned:.1f} ms, plainly {plain:.1f} ms ({plain / tuned:.1f}x), after "
        f"{trained.seconds - tuned * STEPS / 1000:.1f} s of start-up; a prediction "
        f"{milliseconds(lambda: detector.detect(image)):.1f} ms ({len(detector.detect(image).boxes)} boxes), "
        f"from the JPEG {milliseconds(lambda: detector.detect(open_photo(file))):.1f} ms",
        flush=True,
    )


def main() -> None:
    if not torch.cuda.is_available():
        raise SystemExit("This script needs a CUDA GPU")
    print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}", flush=True)
    with tempfile.TemporaryDirectory() as folder:
        for preset in ("paper-rv", "paper-pv"):
            time_paper(Path(folder), preset)
        check_fast(Path(folder))
        gpu_amwnet.check_fast(Path(folder))
    gpu_amwnet.time_paper()


if __name__ == "__main__":
    main()
