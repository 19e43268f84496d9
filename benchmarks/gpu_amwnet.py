"""Training the paper's AMWNet on a GPU, through the shared loop, against its plain fp32 rendering.

python -m benchmarks.gpu_amwnet
"""

import time

import torch

from benchmarks.amwnet_speed import CLASSES, SETTINGS, Work, plain_training
from pest_models.amwnet.network import build_network
from pest_models.amwnet.training import criterion_for, optimizer_for
from pest_models.training.device import best_device
from pest_models.training.loop import Job, Run


def milliseconds(step: Work, steps: int) -> float:
    started = time.perf_counter()
    for _ in range(steps):
        step()
    if torch.accelerator.is_available():
        torch.accelerator.synchronize()
    return 1000 * (time.perf_counter() - started) / steps


def main(batch: int = 32, steps: int = 30) -> None:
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


if __name__ == "__main__":
    main()
