"""Which device to use, and running a network on it."""

import numpy as np
import torch

from pest_models.inference.runtime import Network


def best_device() -> torch.device:
    """CUDA, else MPS, else the CPU."""
    if torch.cuda.is_available():
        return torch.device("cuda")
    return torch.device("mps" if torch.backends.mps.is_available() else "cpu")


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
