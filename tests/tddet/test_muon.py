import copy

import pytest
import torch
from torch import nn

from pest_models.tddet.muon import Muon, orthogonalised


def network():
    torch.manual_seed(0)
    return nn.Sequential(
        nn.Conv2d(3, 8, 3), nn.Conv2d(8, 8, 3, groups=8), nn.BatchNorm2d(8), nn.Conv2d(8, 16, 1)
    )


def give_gradients(weights, step):
    random = torch.Generator().manual_seed(step)
    for weight in weights:
        weight.grad = torch.randn(weight.shape, generator=random)


@pytest.mark.parametrize("shape", [(8, 27), (64, 16)])
def test_a_step_keeps_its_singular_vectors_and_evens_out_their_values(shape):
    matrix = 1e-3 * torch.randn(shape, generator=torch.Generator().manual_seed(0))
    left, _, right = torch.linalg.svd(matrix, full_matrices=False)
    values = left.T @ orthogonalised(matrix) @ right.T
    torch.testing.assert_close(values, values.diag().diag(), atol=1e-3, rtol=0)
    assert values.diag().min() > 0.65 and values.diag().max() < 1.25


def test_a_zero_gradient_gives_no_step():
    assert not orthogonalised(torch.zeros(4, 9)).any()


def test_matrices_move_as_in_torchs_muon_and_the_rest_as_in_adamw():
    ours = network().to(memory_format=torch.channels_last)
    start = [weight.detach().clone() for weight in ours.parameters()]
    matrices = (0, 6)
    theirs = [nn.Parameter((w.flatten(1) if i in matrices else w).clone()) for i, w in enumerate(start)]
    optimizers = [
        Muon(ours, 0.01, 0.5),
        torch.optim.Muon(
            [theirs[i] for i in matrices], 0.01, 0.5, nesterov=False, adjust_lr_fn="match_rms_adamw"
        ),
        torch.optim.AdamW([theirs[2]], 0.01, (0.9, 0.99), weight_decay=0.5),
        torch.optim.AdamW([w for w in theirs if w.ndim == 1], 0.01, (0.9, 0.99), weight_decay=0),
    ]
    for step in range(5):
        give_gradients(ours.parameters(), step)
        give_gradients(theirs, step)
        for optimizer in optimizers:
            optimizer.step()
    for index, (before, own, other) in enumerate(zip(start, ours.parameters(), theirs, strict=True)):
        rounding = 0.03 if index in matrices else 1e-4  # torch's works in bfloat16
        assert (own - other.view(own.shape)).norm() < rounding * (own - before).norm()


def test_a_restored_optimiser_goes_on_exactly():
    first = network()
    optimizer = Muon(first, 0.01, 0.05)
    give_gradients(first.parameters(), 0)
    optimizer.step()
    second = copy.deepcopy(first)
    restored = Muon(second, 0.01, 0.05)
    restored.load_state_dict(copy.deepcopy(optimizer.state_dict()))
    for each, its_optimizer in ((first, optimizer), (second, restored)):
        give_gradients(each.parameters(), 1)
        its_optimizer.step()
    torch.testing.assert_close(second.state_dict(), first.state_dict(), rtol=0, atol=0)
