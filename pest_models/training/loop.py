"""The training loop of both models: mixed precision, several processes, weight averaging and resume.

A step's batch and random numbers depend on the step alone, so a resumed run equals an unbroken one.
"""

import copy
import math
import os
import sys
import time
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import Any

import pandas as pd
import torch
from accelerate import Accelerator, DistributedDataParallelKwargs
from accelerate.utils import recursively_apply, send_to_device
from torch import Tensor, nn
from torch.utils.data import DataLoader, Dataset

from pest_models.errors import PestflowError
from pest_models.progress import track
from pest_models.training.device import best_device, keep_freed_memory
from pest_models.training.replay import Replayed
from pest_models.training.resume import load_state, save_state

Row = dict[str, Any]

SECONDS_BETWEEN_CHECKPOINTS = 60
STEPS_BETWEEN_LOSS_READS = 20  # reading the loss makes the CPU wait for the GPU


class Diverged(PestflowError):
    """The loss is no longer a finite number."""


@dataclass(frozen=True, kw_only=True)
class Job:
    """What to train, and how. Steps count from 0."""

    network: nn.Module
    optimizer: Callable[[nn.Module], torch.optim.Optimizer]  # given the network, once on its device
    steps: int
    rate: Callable[[int], float]  # step -> factor on the optimiser's own rates
    batch: Callable[[int, slice], Any]  # step, this process's share of its samples -> tensors
    loss: Callable[[nn.Module, Any], Tensor]  # the network's outputs arrive in fp32
    checks: Collection[int]  # validate once this many steps are done; the end is always checked
    validate: Callable[[nn.Module, int], Row]  # network in eval mode, steps done -> a row of the history
    score: Callable[[Row], float] | None = None  # the highest row's weights are kept; None keeps the last
    clip: float | None = None  # largest gradient norm
    average: float | None = None  # decay of a moving average, which is then what is validated and kept
    seed: int = 0
    replay: bool = False  # the network maps one tensor, of a few shapes, to tensors: use CUDA graphs
    notes: dict[str, Tensor] = field(default_factory=dict)  # left by `validate` for `batch`; checkpointed


@dataclass(frozen=True)
class Trained:
    network: nn.Module  # with the kept weights, in eval mode
    history: pd.DataFrame  # step, loss, rate and what `validate` gave
    seconds: float  # in all, across resumes
    seconds_per_step: float  # without validation


@dataclass
class Progress:
    """Everything but tensors in use that a resumed run needs."""

    done: int = 0
    history: list[Row] = field(default_factory=list)
    loss_sum: float = 0.0  # since the last check
    best_score: float = -math.inf
    best_weights: dict[str, Tensor] | None = None
    step_seconds: float = 0.0
    check_seconds: float = 0.0


def train(
    job: Job, *, title: str, resume: Path | None = None, on_check: Callable[[Row], bool | None] | None = None
) -> Trained:
    """Run `job`, from the checkpoint in `resume` if there is one. `on_check` ends it by returning True."""
    run = Run(job, title)
    if resume and (state := load_state(resume)):
        run.restore(state)
    progress = run.progress
    checks = {step for step in job.checks if 0 < step < job.steps} | {job.steps}
    batches = run.batches(checks)
    saved_at = read_at = time.perf_counter()
    for batch in track(batches, title, job.steps, progress.done):
        run.step(batch)
        if progress.done % STEPS_BETWEEN_LOSS_READS and progress.done not in checks:
            continue
        run.read_loss()
        progress.step_seconds += time.perf_counter() - read_at
        if progress.done in checks:
            row = run.check()
            if on_check and on_check(row):
                break
        overdue = time.perf_counter() - saved_at > SECONDS_BETWEEN_CHECKPOINTS
        if resume and run.accelerator.is_main_process and (overdue or progress.done in checks):
            save_state(resume, run.state())
            saved_at = time.perf_counter()
        read_at = time.perf_counter()
    return run.finish()


class Run:
    """A job under way."""

    def __init__(self, job: Job, title: str) -> None:
        device = best_device().type
        if device == "cpu":
            keep_freed_memory()
        bfloat16 = device == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
        self.job, self.title, self.progress = job, title, Progress()
        self.accelerator = accelerator = Accelerator(
            cpu=device == "cpu",
            mixed_precision="bf16" if bfloat16 else "fp16" if device == "cuda" else "no",
            kwargs_handlers=[DistributedDataParallelKwargs(find_unused_parameters=True)],
        )
        job.network.to(accelerator.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.kept = copy.deepcopy(job.network).requires_grad_(False) if job.average else job.network
        self.averages, self.weights = floats_of(self.kept), floats_of(job.network)
        self.learned = [weight for weight in job.network.parameters() if weight.requires_grad]
        self.optimizer = accelerator.prepare(job.optimizer(job.network))
        self.full_rates = [group["lr"] for group in self.optimizer.param_groups]
        replay = job.replay and bfloat16 and accelerator.num_processes == 1
        self.network = Replayed(job.network) if replay else accelerator.prepare(job.network)
        self.network.train()
        self.unread_loss = torch.zeros((), device=accelerator.device)

    def batches(self, checks: set[int]) -> Iterator[Any]:
        accelerator, done = self.accelerator, self.progress.done
        share = slice(accelerator.process_index, None, accelerator.num_processes)
        # A CPU has no core to spare for loading; forked workers need no pickling of `job.batch`.
        forks = accelerator.device.type == "cuda" and sys.platform == "linux"
        workers = min(8, (len(os.sched_getaffinity(0)) - 1) // accelerator.num_processes) if forks else 0
        stops = checks if self.job.notes else {self.job.steps}  # new workers see what a check noted
        for start, stop in pairwise([done, *sorted(stop for stop in stops if stop > done)]):
            loader = DataLoader(
                Batches(self.job, share),
                batch_size=None,
                sampler=range(start, stop),
                num_workers=workers,
                multiprocessing_context="fork" if workers else None,
            )
            for batch in loader:
                # The loader's own pinning runs in a thread, whose CUDA calls would break a recording.
                pinned = recursively_apply(Tensor.pin_memory, batch) if workers else batch
                yield send_to_device(pinned, accelerator.device, non_blocking=workers > 0)

    def step(self, batch: Any) -> None:
        job, step = self.job, self.progress.done
        torch.manual_seed(hash((job.seed, step, self.accelerator.process_index)))
        for group, full_rate in zip(self.optimizer.param_groups, self.full_rates, strict=True):
            group["lr"] = full_rate * float(job.rate(step))
        loss = job.loss(self.network, batch)
        self.accelerator.backward(loss)
        if job.clip:
            self.accelerator.clip_grad_norm_(self.learned, job.clip)
        self.optimizer.step()
        self.optimizer.zero_grad()
        if job.average:
            decay = min(job.average, (1 + step) / (10 + step))  # soon forgets the untrained start
            torch._foreach_lerp_(self.averages, self.weights, 1 - decay)
        self.unread_loss += loss.detach()
        self.progress.done += 1

    def read_loss(self) -> None:
        loss = self.accelerator.reduce(self.unread_loss, "mean").item()
        if not (math.isfinite(loss) and torch.nn.utils.get_total_norm(self.learned).isfinite()):
            raise Diverged(
                f"{self.title}: the loss stopped being finite by step {self.progress.done}. "
                "The last good checkpoint is kept. Lower model.learning_rate."
            )
        self.progress.loss_sum += loss
        self.unread_loss.zero_()

    def check(self) -> Row:
        job, progress, started = self.job, self.progress, time.perf_counter()
        steps = progress.done - (progress.history[-1]["step"] if progress.history else 0)
        with torch.no_grad():
            found = job.validate(self.kept.eval(), progress.done)
        self.network.train()
        row = {
            "step": progress.done,
            "loss": progress.loss_sum / steps,
            "rate": max(group["lr"] for group in self.optimizer.param_groups),
            # NumPy's scalars would not load from a checkpoint without pickle.
            **{key: value.item() if hasattr(value, "item") else value for key, value in found.items()},
        }
        progress.history.append(row)
        progress.loss_sum = 0.0
        if job.score and job.score(row) >= progress.best_score:
            progress.best_score = float(job.score(row))
            progress.best_weights = copy.deepcopy(self.kept.state_dict())
        progress.check_seconds += time.perf_counter() - started
        return row

    def state(self) -> dict[str, Any]:
        parts = {name: part.state_dict() for name, part in self.stateful_parts().items()}
        return {**parts, "progress": vars(self.progress), "notes": self.job.notes}

    def restore(self, state: dict[str, Any]) -> None:
        for name, part in self.stateful_parts().items():
            part.load_state_dict(state[name])
        self.progress = Progress(**state["progress"])
        self.job.notes.update(state["notes"])
        print(f"{self.title}: resuming after step {self.progress.done}", file=sys.stderr)

    def stateful_parts(self) -> dict[str, Any]:
        parts = {"network": self.job.network, "kept": self.kept, "optimizer": self.optimizer}
        return parts | ({"scaler": self.accelerator.scaler} if self.accelerator.scaler else {})

    def finish(self) -> Trained:
        progress = self.progress
        network = self.accelerator.unwrap_model(self.kept, keep_fp32_wrapper=False)
        if progress.best_weights:
            network.load_state_dict(progress.best_weights)
        seconds = progress.step_seconds + progress.check_seconds
        history = pd.DataFrame(progress.history)
        return Trained(network.eval(), history, seconds, progress.step_seconds / progress.done)


@dataclass
class Batches(Dataset):
    job: Job
    share: slice

    def __getitem__(self, step: int) -> Any:
        return self.job.batch(step, self.share)


def floats_of(network: nn.Module) -> list[Tensor]:
    return [tensor for tensor in network.state_dict().values() if tensor.is_floating_point()]
