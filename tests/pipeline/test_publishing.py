import json
import shutil
from dataclasses import replace

import pandas as pd
import pytest

from pest_models.datasets.tables import Dataset
from pest_models.errors import PestflowError
from pest_models.inference.card import Card
from pest_models.inference.published import Shelf, resolve_model, version_of
from pest_models.metrics.comparison import compare, unseen_test_photos
from tasks import publish
from tasks.params import load_params
from tasks.verdict import read_verdict


@pytest.fixture(params=["folder", "s3"])
def location(request, tmp_path):
    root = request.getfixturevalue("s3").url if request.param == "s3" else tmp_path / "published"
    return f"{root}/aphids"


def model_folder(folder, **files):
    folder.mkdir()
    for name, text in files.items():
        (folder / name.replace("_", ".")).write_text(text)
    return folder


def test_the_newest_is_current_and_earlier_ones_stay(location, tmp_path):
    old, new = (model_folder(tmp_path / name, model_onnx=name) for name in ("old", "new"))
    for folder in (old, new):
        Shelf(location).publish(folder, {})
    assert (resolve_model(location, tmp_path / "cache") / "model.onnx").read_text() == "new"
    assert (
        resolve_model(f"{location}/{version_of(old)}", tmp_path / "cache") / "model.onnx"
    ).read_text() == "old"


@pytest.mark.parametrize("published_before", [False, True])
def test_of_two_runs_that_publish_at_once_the_later_is_refused(location, tmp_path, published_before):
    old, quick, slow = (model_folder(tmp_path / name, model_onnx=name) for name in ("old", "quick", "slow"))
    if published_before:
        Shelf(location).publish(old, {})
    as_the_slow_run_saw_it = Shelf(location)
    Shelf(location).publish(quick, {})
    with pytest.raises(PestflowError, match="Another run published"):
        as_the_slow_run_saw_it.publish(slow, {})
    assert Shelf(location).current == version_of(quick)


def test_a_damaged_object_is_refused(s3, tmp_path):
    folder = model_folder(tmp_path / "model", model_onnx="whole")
    Shelf(f"{s3.url}/aphids").publish(folder, {})
    s3.client.put_object(Bucket=s3.bucket, Key=f"aphids/{version_of(folder)}/model.onnx", Body=b"wh")
    with pytest.raises(PestflowError, match="missing or damaged"):
        resolve_model(f"{s3.url}/aphids", tmp_path / "cache")


def test_photos_that_either_model_saw_are_left_out_with_their_copies_and_groups(tmp_path):
    rows = [
        ("new", "1", "test", "used", ""),
        ("seen by old", "2", "test", "used", ""),
        ("same leaf", "2", "test", "used", ""),
        ("sharper copy", "3", "test", "used", ""),
        ("copied", "", "", "duplicate", "sharper copy"),
        ("seen by new", "4", "train", "used", ""),
    ]
    images = pd.DataFrame(rows, columns=["path", "group", "split", "status", "duplicate_of"])
    images["hash"] = images.path.str.replace(" ", "")
    dataset = Dataset(images, pd.DataFrame({"path": []}), pd.DataFrame(), tmp_path)
    old = model_folder(tmp_path / "old", seen_txt="seenbyold\ncopied\n")
    new = model_folder(tmp_path / "new", seen_txt="seenbynew\n")
    assert list(unseen_test_photos(dataset, old, new).images.path) == ["new"]


@pytest.mark.parametrize(("name", "metric"), [("aphids", "ap50"), ("pepper", "macro_f1")])
def test_the_comparison_scores_as_evaluation_does(trained, name, metric):
    dataset = Dataset.load(trained / f"data/{name}/curated", trained / f"data/{name}")
    comparison = compare(trained / f"models/{name}", trained / f"models/{name}", dataset)
    test = trained.json(f"metrics/{name}.json")["test"]
    assert comparison.candidate == comparison.champion == pytest.approx(test[metric], abs=1e-4)
    assert comparison.photos == test["photos"]


@pytest.fixture
def pepper(project, monkeypatch):
    """The classifier, and a function that publishes its present model folder."""
    monkeypatch.chdir(project.root)
    params = load_params()
    model = params.models["pepper"]
    return model, lambda **settings: publish.run(model, replace(params.publish, **settings))


def change_card(model, **changes):
    replace(Card.load(model.paths.model), **changes).save(model.paths.model)


def test_a_worse_model_is_not_published_but_within_the_tolerance(pepper, location, tmp_path):
    model, run = pepper
    to, dataset = location.rpartition("/")[0], Dataset.load(model.paths.curated, model.paths.data)
    # With unequal classes, even a network that always gives one answer scores by the name it gives.
    dataset = replace(dataset, images=dataset.images.drop(dataset.images.query("split == 'test'").index[0]))
    dataset.save(model.paths.curated)
    original = shutil.copytree(model.paths.model, tmp_path / "original")
    classes, scored = Card.load(original).classes, []
    for turn in range(len(classes)):  # the same network, calling the classes by each other's names
        change_card(model, classes=classes[turn:] + classes[:turn])
        scored.append((compare(model.paths.model, original, dataset).candidate, turn))
    (low, worst), (high, best) = min(scored), max(scored)
    assert low < high

    def offer(turn, **settings):
        change_card(model, classes=classes[turn:] + classes[:turn])
        return run(to=to, **settings), Shelf(f"{to}/pepper").current == version_of(model.paths.model)

    assert offer(best)[1]
    verdict, is_current = offer(worst)
    assert (verdict.published, is_current, verdict.candidate, verdict.champion) == (False, False, low, high)
    assert verdict.change["low"] <= low - high <= verdict.change["high"]
    assert "95% interval" in read_verdict(model.paths).sentence()
    assert offer(worst, tolerance=1.0)[1]


def test_a_model_that_lost_a_class_or_learned_from_the_sample_is_not_published(pepper):
    model, run = pepper
    card = Card.load(model.paths.model)
    assert run().published
    change_card(model, classes=card.classes[1:])
    assert card.classes[0] in run().reason
    change_card(model, classes=card.classes, data=card.data | {"generated": True})
    assert "generated sample" in run().reason
    assert len(Shelf("published/pepper").versions) == 1


def test_going_back_by_hand_is_respected_and_a_verdict_dies_with_its_model(pepper, project):
    model, run = pepper
    run()
    first = version_of(model.paths.model)
    change_card(model, settings=Card.load(model.paths.model).settings | {"epochs": 2})
    assert run().published
    pointer = "published/pepper/current.json"
    (project / pointer).write_text(json.dumps(project.json(pointer) | {"current": first}))
    assert not run().published
    assert Shelf("published/pepper").current == first

    (model.paths.results("evaluate") / "metrics.json").write_text("{}")
    assert read_verdict(model.paths) is None
