"""The classifier's part of `benchmarks.gpu`."""

import time
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import timm
import torch
from safetensors.torch import save_file

from benchmarks.amwnet_speed import CLASSES, SETTINGS, Work, plain_training
from benchmarks.made_up import leaves
from pest_models.amwnet.deploy import write_onnx
from pest_models.amwnet.framing import Framing
from pest_models.amwnet.network import build_network
from pest_models.amwnet.settings import ClassifierSettings
from pest_models.amwnet.training import criterion_for, optimizer_for, train_classifier
from pest_models.inference.card import ONNX_FILE, Card
from pest_models.inference.classifier import Classifier
from pest_models.inference.runtime import onnx_network
from pest_models.training.device import best_device
from pest_models.training.loop import Job, Run
from pest_models.training.saving import save_trained


def check_fast(folder: Path) -> None:
    """`fast` learns, and answers the same through torch on the GPU as through ONNX."""
    dataset, settings = leaves(folder / "leaves"), ClassifierSettings(learning_rate=0.003, epochs=10)
    files = {"weights": settings.backbone, "companion_weights": settings.companion}
    for key, name in files.items():  # random weights stand in for the download
        save_file(timm.create_model(name).state_dict(), folder / f"{key}.safetensors")
    settings = replace(settings, **{key: str(folder / f"{key}.safetensors") for key in files})
    card = Card(
        kind="classifier",
        classes=dataset.classes(),
        settings=asdict(settings),
        preprocessing=asdict(Framing.of(settings)),
    )
    model, val = folder / "classifier", dataset.used("val")
    save_trained(model, train_classifier(dataset, settings, 0).network, card, dataset)
    write_onnx(model, card)
    on_gpu = Classifier.load(model)
    torchs, onnxs = (
        np.array([classifier.outputs(classifier.open(file))[0] for file in val.files()])
        for classifier in (on_gpu, replace(on_gpu, network=onnx_network(model / ONNX_FILE)))
    )
    accuracy = (np.array(card.classes)[torchs.argmax(1)] == val.images.label).mean()
    apart = np.abs(torchs - onnxs).max()
    print(f"fast classifier: accuracy {accuracy:.2f}; logits within {apart:.3f} of ONNX's", flush=True)
    assert accuracy > 0.5 and apart < 0.2


def milliseconds(step: Work, steps: int) -> float:
    started = time.perf_counter()
    for _ in range(steps):
        step()
    torch.cuda.synchronize()
    return 1000 * (time.perf_counter() - started) / steps


def time_paper(batch: int = 32, steps: int = 30) -> None:
    """Training through the shared loop, against the plain fp32 rendering."""
    device = best_device()
    photos = torch.randint(256, (batch, 224, 224, 3), dtype=torch.uint8, device=device)
    labels = torch.arange(batch, device=device) % CLASSES
    network = build_network(SETTINGS, CLASSES).to(device)
    criterion = criterion_for(SETTINGS, torch.ones(CLASSES, device=device))
    job = Job(
        network=network.back,
        optimizer=lambda back: optimizer_for(SETTINGS, back),
        steps=2 * steps,
        rate=lambda step: 1.0,
        batch=lambda step, share: photos,
        loss=lambda back, photos: criterion(back(network.front(photos)), labels),
        checks=(),
        validate=lambda back, done: {},
        replay=True,
    )
    run, times = Run(job, "AMWNet"), {}
    for name, step in {"plain": plain_training(photos), "pestflow": lambda: run.step(photos)}.items():
        warm_up = milliseconds(step, steps) * steps / 1000
        times[name] = milliseconds(step, steps)
        print(
            f"{name:9} {times[name]:7.1f} ms a step of {batch}; the first {steps} took {warm_up:.1f} s",
            flush=True,
        )
    run.read_loss()  # raises if mixed precision overflowed
    print(f"{times['plain'] / times['pestflow']:.2f}x faster")
