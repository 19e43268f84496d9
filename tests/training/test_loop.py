import json
import os
import subprocess
import sys
import uuid
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest
import torch
from safetensors.torch import load_file, save_file
from torch import nn

from benchmarks.made_up import dots
from pest_models.tddet.pyramid import freeze_early_layers
from pest_models.tddet.recipes import recipe_for
from pest_models.tddet.settings import PRESETS
from pest_models.training import loop
from pest_models.training.loop import Diverged, Job, train
from pest_models.training.resume import load_state, resume_folder, save_state

pytestmark = pytest.mark.skipif(torch.cuda.is_available(), reason="only a CPU repeats itself to the bit")


def regression(**changes):
    torch.manual_seed(0)

    def batch(step, share):
        return torch.randn(8, 3, generator=torch.Generator().manual_seed(step))[share]

    job = Job(
        network=nn.Sequential(nn.Linear(3, 8), nn.BatchNorm1d(8), nn.Dropout(0.2), nn.Linear(8, 1)),
        optimizer=lambda network: torch.optim.AdamW(network.parameters(), 0.05),
        steps=100,
        rate=lambda step: 1 - step / 100,
        batch=batch,
        loss=lambda network, inputs: (network(inputs)[:, 0] - inputs.sum(1)).square().mean(),
        checks=[30, 70],
        validate=lambda network, done: {"output": network(torch.ones(1, 3)).sum()},
        average=0.9,
    )
    return replace(job, **changes)


def stopping_at(job, last):
    def batch(step, share):
        if step == last:
            raise KeyboardInterrupt
        return job.batch(step, share)

    return replace(job, batch=batch)


@pytest.mark.parametrize("last", [10, 45, 70, 99])
def test_a_resumed_run_equals_an_unbroken_one(last, tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "SECONDS_BETWEEN_CHECKPOINTS", 0)
    unbroken = train(regression(), title="test")
    with pytest.raises(KeyboardInterrupt):
        train(stopping_at(regression(), last), title="test", resume=tmp_path)
    resumed = train(stopping_at(regression(), 0 if last > 20 else -1), title="test", resume=tmp_path)
    torch.testing.assert_close(resumed.network.state_dict(), unbroken.network.state_dict(), rtol=0, atol=0)
    pd.testing.assert_frame_equal(resumed.history, unbroken.history)
    assert unbroken.history.output.iloc[-1] == pytest.approx(3, abs=0.4)


def test_the_best_weights_are_kept_not_the_last():
    trained = train(regression(score=lambda row: row["step"] == 30), title="test")
    assert trained.network(torch.ones(1, 3)).item() == trained.history.output[0] != trained.history.output[2]


def test_a_check_can_end_the_run():
    assert train(regression(), title="test", on_check=lambda row: True).history.step.tolist() == [30]


def test_a_non_finite_loss_stops_and_keeps_the_last_good_checkpoint(tmp_path):
    job = regression()
    poisoned = replace(job, batch=lambda step, share: job.batch(step, share) / (step != 50))
    with pytest.raises(Diverged, match="stopped being finite by step 60"):
        train(poisoned, title="test", resume=tmp_path)
    state = load_state(tmp_path)
    assert state["progress"]["done"] == 30
    assert all(tensor.isfinite().all() for tensor in state["network"].values())


def test_another_runs_checkpoint_is_never_used(tmp_path):
    save_state(resume_folder(tmp_path, {"rate": 1}, "data"), {"step": 1})
    assert load_state(resume_folder(tmp_path, {"rate": 1}, "data")) == {"step": 1}
    assert load_state(resume_folder(tmp_path, {"rate": 1}, "other data")) is None


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_full_disk_is_named_and_spares_the_checkpoint(tmp_path, monkeypatch):
    save_state(tmp_path, {"step": 1})
    monkeypatch.setattr(uuid, "uuid4", lambda: uuid.UUID(int=1))
    (tmp_path / f".partial-{uuid.uuid4().hex}").symlink_to("/dev/full")
    with pytest.raises(OSError, match="No space left"):
        save_state(tmp_path, {"weights": torch.zeros(100_000)})
    assert load_state(tmp_path) == {"step": 1}


def train_detector(folder):
    """With frozen batch norm, on photos with very different numbers of boxes."""
    dataset = dots(folder, {"train": [1, 9, 0, 5], "val": [2]}, (96, 64), 15)
    changes = {
        "backbone": "test_resnet",
        "width": 16,
        "long_side": 96,
        "steps": 6,
        "epochs": 1,
        "batch_size": 2,
    }
    recipe = recipe_for(dataset, replace(PRESETS["paper-rv"], pretrained=False, **changes), 0)
    recipe.network.pyramid.frozen_norms = freeze_early_layers(recipe.network.pyramid.top_down.trunk)
    trained = train(recipe.job(), title="test")
    return {
        name: tensor.contiguous() for name, tensor in trained.network.state_dict().items()
    }, trained.history


def test_two_processes_match_one(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[2]))
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo" if sys.platform == "linux" else "lo0")
    # As torchrun starts them, but meeting through a file: its own meeting point listens on every interface.
    ranks = [{"RANK": rank, "LOCAL_RANK": rank, "WORLD_SIZE": "2", "LOCAL_WORLD_SIZE": "2"} for rank in "01"]
    processes = [
        subprocess.Popen([sys.executable, __file__, tmp_path], env=os.environ | rank) for rank in ranks
    ]
    try:
        assert [process.wait(300) for process in processes] == [0, 0]
    finally:
        for process in processes:
            process.kill()
    weights, history = train_detector(tmp_path / "one")
    torch.testing.assert_close(load_file(tmp_path / "0" / "weights"), weights, rtol=1e-4, atol=1e-6)
    assert json.loads((tmp_path / "0" / "run").read_text()) == [2, pytest.approx(history.loss[0], rel=1e-5)]


if __name__ == "__main__":
    meeting = Path(sys.argv[1], "meeting").as_uri()
    torch.distributed.init_process_group("gloo", meeting, rank=int(os.environ["RANK"]), world_size=2)
    folder = Path(sys.argv[1], os.environ["RANK"])
    weights, history = train_detector(folder)
    save_file(weights, folder / "weights")
    (folder / "run").write_text(json.dumps([torch.distributed.get_world_size(), history.loss[0]]))
