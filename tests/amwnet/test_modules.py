import pytest
import torch
from timm.layers.halo_attn import HaloAttn
from torch.nn import functional

from benchmarks.plain_amwnet import PlainArpc, PlainMtdfa
from pest_models.amwnet import pieces
from pest_models.amwnet.arpc import Arpc
from pest_models.amwnet.loss import class_weights, poly_loss, wfr_loss
from pest_models.amwnet.mtdfa import Mtdfa
from pest_models.amwnet.rivals import rival_module
from pest_models.errors import PestflowError


def twins(tuned_type, plain_type, width):
    torch.manual_seed(0)
    tuned, plain = tuned_type(width).double(), plain_type(width).double()
    with torch.no_grad():
        for weight in plain.parameters():
            weight.add_(0.2 * torch.randn_like(weight))
    tuned.load_state_dict(plain.state_dict())
    for module in (*tuned.modules(), *plain.modules()):
        if isinstance(module, torch.nn.Dropout):
            module.p = 0.0
    return tuned, plain


@pytest.mark.parametrize("types", [(Arpc, PlainArpc), (Mtdfa, PlainMtdfa)], ids=["arpc", "mtdfa"])
@pytest.mark.parametrize("shape", [(3, 64, 12, 12), (3, 16, 11, 7), (2, 32, 3, 13), (2, 16, 1, 2)])
@pytest.mark.parametrize("piece", [1, 2**30], ids=["photo by photo", "whole"])
@pytest.mark.parametrize("training", [True, False])
def test_tuned_modules_compute_the_equations(types, shape, piece, training, monkeypatch):
    monkeypatch.setattr(pieces, "VALUES_IN_A_PIECE", piece)
    tuned, plain = twins(*types, shape[1])
    x = torch.randn(shape, dtype=torch.double).relu().requires_grad_()  # ties in the maxima, as after a stem
    upstream = torch.randn(shape, dtype=torch.double)
    results = []
    for module in (tuned, plain):
        output = module.train(training)(x)
        weights = dict(module.named_parameters(), x=x)
        gradients = torch.autograd.grad(output, list(weights.values()), upstream)
        results.append({"output": output, **dict(zip(weights, gradients, strict=True))})
    torch.testing.assert_close(*results)
    torch.testing.assert_close(tuned.state_dict(), plain.state_dict())


def test_a_recomputed_piece_drops_out_the_same_values(monkeypatch):
    monkeypatch.setattr(pieces, "VALUES_IN_A_PIECE", 1)
    module = Mtdfa(4).double()

    def seeded(x):
        torch.manual_seed(0)
        return module(x)

    assert torch.autograd.gradcheck(seeded, torch.randn(2, 4, 3, 2).double().requires_grad_(), fast_mode=True)


def test_wfr_loss_without_its_extras_is_cross_entropy():
    logits, labels = 5 * torch.randn(9, 4), torch.arange(9) % 4
    loss = wfr_loss(logits, labels, weights=torch.ones(4), gamma=0, beta=0)
    torch.testing.assert_close(loss, functional.cross_entropy(logits, labels))


def test_poly_loss_by_hand():
    loss = poly_loss(torch.tensor([[0.2, 0.8]]).log(), torch.tensor([1]))
    assert loss.item() == pytest.approx(0.22314 + 0.2, abs=1e-5)


def test_wfr_loss_by_hand():
    logits = torch.tensor([[3.0, 4.0]])
    right = 1 / (1 + torch.e)
    expected = -1.3 * (1 - right) ** 2 * torch.tensor(right).log() + 0.01 * 5
    loss = wfr_loss(logits, torch.tensor([0]), weights=torch.tensor([1.3, 1.0]), gamma=2, beta=0.01)
    torch.testing.assert_close(loss, expected)


@pytest.mark.parametrize("row", [[200.0, -200.0], [0.0, 0.0]])
def test_wfr_loss_has_finite_gradients_at_the_extremes(row):
    logits = torch.tensor([row], requires_grad=True)
    wfr_loss(logits, torch.tensor([0]), weights=torch.ones(2), gamma=0.5, beta=0.01).backward()
    assert logits.grad.isfinite().all()


def test_class_weights():
    labels = torch.tensor([0, 0, 0, 0, 1]).numpy()
    papers = ["Anthracnose", "Bacterial_spot", "Healthy", "Mosaic virus", "phytophthora-blight"]
    assert class_weights(papers, labels, None) == [1, 1, 1, 1.2, 1.3]
    assert class_weights(["a", "b"], labels, None) == [1, 2]
    assert class_weights(["a", "b"], labels, {"a": 3}) == [3, 1]
    with pytest.raises(PestflowError, match="no class 'c'"):
        class_weights(["a", "b"], labels, {"c": 3})


def test_halo_attention_is_timms():
    halo, x = rival_module("halo", 32, 16), torch.randn(2, 32, 16, 16)
    torch.testing.assert_close(halo(x), HaloAttn.forward(halo, x))
