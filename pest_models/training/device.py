"""Which device to use, and running a network on it."""

import ctypes
import platform
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import numpy as np
import torch

from pest_models.inference.runtime import Network

Item = TypeVar("Item")
Result = TypeVar("Result")

MOST_BATCHES_AT_ONCE = 4  # each takes memory
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3  # from glibc's malloc.h
LARGEST_BLOCK_KEPT = 2**26  # keeping larger ones leaves holes that raise the peak memory


def best_device() -> torch.device:
    """CUDA, else MPS, else the CPU."""
    if torch.cuda.is_available():
        return torch.device("cuda")
    return torch.device("mps" if torch.backends.mps.is_available() else "cpu")


def cpu_has_bfloat16() -> bool:
    return bool(torch.cpu._is_avx512_bf16_supported())


def keep_freed_memory() -> None:
    """glibc returns large blocks at once, and faulting them in again takes up to half of a training step."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        if mallopt(M_MMAP_THRESHOLD, LARGEST_BLOCK_KEPT):  # before 2.35 it refuses
            mallopt(M_TRIM_THRESHOLD, 2**31 - 1)


def side_by_side(
    work: Callable[[Item], Result], batches: Iterable[Item], device: torch.device
) -> Iterator[Result]:
    """`map`. A CPU's cores get more done on a batch each than on one batch together."""
    threads = torch.get_num_threads()
    workers = min(threads, MOST_BATCHES_AT_ONCE)
    if device.type != "cpu" or workers == 1:
        yield from map(work, batches)
        return

    def take_share() -> None:
        torch.get_num_threads()  # a thread's first call resets its count
        torch.set_num_threads(threads // workers)

    pool = ThreadPoolExecutor(workers, initializer=take_share)
    try:
        yield from pool.map(work, batches)
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(threads)


def device_of(network: torch.nn.Module) -> torch.device:
    return next(network.parameters()).device


def as_network(module: torch.nn.Module) -> Network:
    """`module`, which is in eval mode and returns a tuple, as a function of NumPy arrays."""
    device = device_of(module)
    module.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    @torch.no_grad()
    def run(photos: np.ndarray) -> list[np.ndarray]:
        with torch.autocast("cuda", torch.float16, enabled=device.type == "cuda"):
            outputs = module(torch.tensor(photos, device=device))
        return [output.float().cpu().numpy() for output in outputs]

    return run


def divisor(count: torch.Tensor, at_least: float) -> torch.Tensor:
    """What to divide a summed loss by, so that sharing a batch among processes keeps its gradient."""
    total, processes = count.float().clone(), 1
    if torch.distributed.is_available() and torch.distributed.is_initialized():
        torch.distributed.all_reduce(total)
        processes = torch.distributed.get_world_size()
    return total.clamp(min=at_least) / processes
