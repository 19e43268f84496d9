from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pest_models.amwnet.settings import PRESETS
from pest_models.datasets.curation import LedgerOutgrown, curate
from pest_models.datasets.ledger import read_ledger, write_ledger
from pest_models.datasets.settings import DataSettings
from pest_models.datasets.splits import assign_splits, folds
from pest_models.datasets.tables import BOX_COLUMNS, SPLITS, Dataset
from pest_models.errors import PestflowError
from tasks import curate as curate_stage
from tasks.params import Model

DEFAULTS = DataSettings()
NOTHING = pd.Series(dtype="int64")


def tables(labels, groups=None, split="", source="", boxes=()):
    names = [f"{number:04x}" for number in range(len(labels))]
    columns = {"path": names, "hash": names, "label": labels, "group": groups or names}
    images = pd.DataFrame(columns | {"split": split, "source": source, "status": "used"})
    boxes = [(names[photo], label, 0, 0, 1, 1, False, False) for photo, label in boxes]
    return Dataset(
        images, pd.DataFrame(boxes, columns=list(BOX_COLUMNS)).astype(BOX_COLUMNS), pd.DataFrame(), Path()
    )


def split_of(dataset, seed=0):
    return dataset.images.group.map(assign_splits(dataset, NOTHING, DEFAULTS, seed))


def test_each_class_is_split_in_proportion():
    dataset = tables(["a"] * 200 + ["b"] * 20)
    counts = pd.crosstab(dataset.images.label, split_of(dataset))[list(SPLITS)]
    assert counts.to_numpy().tolist() == [[140, 30, 30], [14, 3, 3]]
    assert not split_of(dataset, seed=1).equals(split_of(dataset))


@settings(derandomize=True, max_examples=25, deadline=None)
@given(st.lists(st.lists(st.integers(1, 30), min_size=3, max_size=8), min_size=1, max_size=3))
def test_three_groups_put_a_class_in_every_split(sizes):
    rows = [
        (f"c{c}", f"{c}-{g}")
        for c, own in enumerate(sizes)
        for g, size in enumerate(own)
        for _ in range(size)
    ]
    dataset = tables(*map(list, zip(*rows, strict=True)))
    assert (split_of(dataset).groupby(dataset.images.label).nunique() == 3).all()


def test_a_rare_kind_of_box_reaches_every_split():
    dataset = tables([""] * 60, boxes=[(n, "common") for n in range(50)] + [(n, "rare") for n in range(3)])
    assert sorted(split_of(dataset)[:3]) == sorted(SPLITS)


def test_own_splits_stand_and_the_missing_one_comes_from_training():
    splits = split_of(tables(["a"] * 100, split=["train"] * 80 + ["test"] * 20))
    assert splits[:80].value_counts().to_dict() == {"train": 68, "val": 12}
    assert set(splits[80:]) == {"test"}


def test_a_source_without_splits_is_split_beside_one_with_them():
    own = ["train"] * 8 + ["val", "test"]
    splits = split_of(tables(["a"] * 30, split=own + [""] * 20, source=["x"] * 10 + ["y"] * 20))
    assert splits[:10].tolist() == own
    assert splits[10:].value_counts().to_dict() == {"train": 14, "val": 3, "test": 3}


def test_folds_keep_groups_whole_and_classes_even():
    dataset = tables(["a"] * 100 + ["b"] * 20, groups=[str(n // 2) for n in range(120)])
    numbers = folds(dataset, 5, seed=0)
    assert np.array_equal(numbers[::2], numbers[1::2])
    assert pd.crosstab(dataset.images.label, numbers).to_numpy().tolist() == [[20] * 5, [4] * 5]
    with pytest.raises(PestflowError, match="61 folds need 61 groups"):
        folds(dataset, 61, seed=0)


def test_where_a_source_leaks_its_training_photo_goes(scene, dataset_of):
    dataset = dataset_of(
        [
            {"image": scene(0), "split": "train"},
            {"image": scene(0).resize((160, 133)), "split": "test"},
            {"group": "leaf", "split": "train"},
            {"group": "leaf", "split": "val"},
            {"split": "train"},
        ]
    )
    images = curate(dataset, DEFAULTS, 0).images
    assert images.status.tolist() == ["duplicate", "used", "set aside", "used", "used"]
    assert images.split.tolist() == ["", "test", "", "val", "train"]
    afresh = curate(dataset, replace(DEFAULTS, keep_source_splits=False), 0).images
    assert afresh.status.tolist() == ["used", "duplicate", "used", "used", "used"]


def test_a_dropped_copy_still_joins_its_group(scene, dataset_of):
    rows = [{"image": scene(0), "group": "a"}, {"image": scene(0), "group": "b"}, {"group": "b"}]
    assert set(curate(dataset_of(rows), DEFAULTS, 0).images.group) == {"a"}


def curate_with_ledger(dataset, path):
    earlier = read_ledger(path)
    result = curate(dataset, DEFAULTS, 0, earlier)
    write_ledger(path, result, earlier)
    return result.images.set_index("path").split


def test_held_out_photos_stay_out_whatever_is_added(scene, dataset_of, tmp_path):
    ledger = tmp_path / "ledger.csv"
    rows = [{"image": scene(n), "path": f"old{n}", "group": f"g{n}"} for n in range(20)]
    before = curate_with_ledger(dataset_of(rows), ledger)
    written = ledger.read_bytes()
    assert curate_with_ledger(dataset_of(rows[::-1]), ledger).to_dict() == before.to_dict()
    assert ledger.read_bytes() == written

    first, second, _ = np.flatnonzero(before == "test")
    trained = np.flatnonzero(before == "train")[0]
    added = [
        {"image": scene(first).resize((480, 400)), "path": "better", "split": "train"},
        {"image": scene(second), "path": "old bridge", "group": f"g{trained}"},
        *({"path": f"new{n}"} for n in range(20)),
    ]
    after = curate_with_ledger(dataset_of(rows + added), ledger)
    changed = after[before.index][after[before.index] != before]
    assert changed.to_dict() == {f"old{first}": "", f"old{trained}": "test"}
    assert after["better"] == "test"

    # Photos that leave and come back are remembered too.
    curate_with_ledger(dataset_of([{"path": "only"}]), ledger)
    assert curate_with_ledger(dataset_of([rows[first]]), ledger).tolist() == ["test"]


def test_new_groups_that_would_empty_training_are_refused(dataset_of, tmp_path):
    curate_with_ledger(dataset_of([{}] * 20), tmp_path / "ledger.csv")
    with pytest.raises(LedgerOutgrown, match="14 of the 14 photos"):
        curate_with_ledger(dataset_of([{"group": "plot"}] * 20), tmp_path / "ledger.csv")


def test_a_leaking_split_is_not_carried_over_when_splitting_afresh(dataset_of, tmp_path):
    dataset = dataset_of([{"group": str(n // 5), "split": "train" if n % 5 else "test"} for n in range(40)])
    curate_with_ledger(dataset, tmp_path / "ledger.csv")
    with pytest.raises(LedgerOutgrown, match="32 of the 32 photos"):
        curate(dataset, replace(DEFAULTS, keep_source_splits=False), 0, read_ledger(tmp_path / "ledger.csv"))


def test_test_wins_in_a_ledger_that_git_could_not_merge(dataset_of, tmp_path):
    dataset, ledger = dataset_of([{}]), tmp_path / "ledger.csv"
    digest = dataset.images.hash[0]
    ledger.write_text(f"hash,split\n<<<<<<< HEAD\n{digest},Test\n=======\n{digest},train\n>>>>>>> other\n")
    assert curate_with_ledger(dataset, ledger).tolist() == ["test"]
    assert ledger.read_text() == f"hash,split\n{digest},test\n"
    ledger.write_text(f"hash,split\n{digest},holdout\n")
    with pytest.raises(PestflowError, match="line 2"):
        read_ledger(ledger)


def test_the_stage_says_when_the_ledger_overrules_a_new_share(dataset_of, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    model = Model(name="leaf", kind="classifier", seed=0, data=DEFAULTS, model=PRESETS["fast"])
    dataset_of([{}] * 20).save(model.paths.ingested)
    curate_stage.run(model)
    first = (model.paths.curated / "images.parquet").read_bytes()
    curate_stage.run(replace(model, data=replace(DEFAULTS, test_share=0.3)))
    assert (model.paths.curated / "images.parquet").read_bytes() == first
    assert "test has 15% of the photos, not 30%" in capsys.readouterr().out
