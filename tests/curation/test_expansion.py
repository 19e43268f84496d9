import numpy as np
import pytest

from pest_models.datasets.expansion import apply_recipe, expand
from pest_models.datasets.photos import open_photo


@pytest.fixture
def dataset(dataset_of):
    parts = [("a", "train", 8), ("b", "train", 3), ("a", "val", 2), ("b", "test", 2)]
    rows = [{"label": label, "split": split} for label, split, count in parts for _ in range(count)]
    return dataset_of([row | {"group": f"g{n}"} for n, row in enumerate(rows)] + [{"status": "duplicate"}])


@pytest.mark.parametrize(("total", "train"), [(16, [8, 4]), (20, [8, 8]), (45, [21, 20])])
def test_training_alone_grows_to_the_exact_total_smaller_classes_first(dataset, total, train):
    expanded = expand(dataset, total, 0, dataset.root / "new")
    assert len(expanded.used().images) == total
    assert expanded.used("train").images.label.value_counts().sort_index().tolist() == train
    assert expanded.used().images.hash.is_unique
    assert expanded.images.path.is_unique


def test_parent_and_recipe_remake_each_image(dataset):
    images = expand(dataset, 30, 0, dataset.root / "new").images.set_index("path")
    children = images[images.parent != ""]
    assert children[children.label == "b"].parent.value_counts().tolist() == [4, 3, 3]
    for child in children.itertuples():
        parent = images.loc[child.parent]
        assert (child.label, child.group, child.split) == (parent.label, parent.group, "train")
        remade = apply_recipe(open_photo(dataset.root / parent.file), child.recipe)
        assert remade.size == (child.width, child.height)
        assert np.abs(np.asarray(remade, float) - open_photo(dataset.root / child.file)).mean() < 3
    assert expand(dataset, 30, 0, dataset.root / "again").images.hash.tolist() == images.hash.tolist()


@pytest.mark.parametrize("total", [None, 5, 15])
def test_a_dataset_already_large_enough_is_left_whole(dataset, total):
    expanded = expand(dataset, total, 0, dataset.root / "new")
    assert expanded.images.drop(columns=["parent", "recipe"]).equals(dataset.images)
