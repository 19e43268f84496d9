"""Ways to score well without looking at the leaf: its background, its source, or a twin in training."""

import numpy as np
import pandas as pd

from pest_models.datasets import signatures

MAX_PHOTOS = 3000  # of each side of the split; more would not change the verdict
MIN_HELD_OUT = 10
BORDER = [(row, column) for row in (0, 16, 31) for column in (0, 16, 31) if (row, column) != (16, 16)]


def shortcut_scores(used: pd.DataFrame) -> dict | None:
    """Mean class accuracy on the held-out photos, of rules learned from the training ones."""
    labelled = used[used.label != ""].sort_values("hash")
    train = labelled[labelled.split == "train"].head(MAX_PHOTOS)
    held_out = labelled[(labelled.split != "train") & labelled.label.isin(train.label)].head(MAX_PHOTOS)
    classes = held_out.label.nunique()
    if classes < 2 or len(held_out) < MIN_HELD_OUT:
        return None
    from sklearn.ensemble import ExtraTreesClassifier  # slow to import, and a detector has no use for it

    # Leaves of several photos, so that a rare class can outvote a common one where it is typical.
    forest = ExtraTreesClassifier(40, min_samples_leaf=3, class_weight="balanced", random_state=0)
    codes, names = pd.factorize(train.label)
    guesses = {"background": names.to_numpy()[forest.fit(_borders(train), codes).predict(_borders(held_out))]}
    if train.source.nunique() > 1:
        likeliest = pd.crosstab(train.source, train.label, normalize="columns").idxmax(axis=1)
        guesses["source"] = held_out.source.map(likeliest).to_numpy()
    chance = 1 / classes
    # Two standard errors of guessing at random, and at least a quarter of the way from chance to perfect.
    noise = np.sqrt((chance * (1 - chance) / held_out.label.value_counts()).sum()) / classes
    bar = chance + max(2 * noise, (1 - chance) / 4)
    scores = {
        name: float((held_out.label == guess).groupby(held_out.label).mean().mean())
        for name, guess in guesses.items()
    }
    rules = [{"name": name, "score": score, "strong": bool(score > bar)} for name, score in scores.items()]
    return {"chance": chance, "photos": len(held_out), "rules": rules}


def random_split_leak(groups: pd.Series, train_share: float) -> float:
    """The expected share of test photos with a groupmate in training, were photos split one by one."""
    sizes = groups.map(groups.value_counts())
    return float((1 - (1 - train_share) ** (sizes - 1)).mean()) if len(groups) else 0.0


def _borders(images: pd.DataFrame) -> np.ndarray:
    """The colours at the four corners and the middles of the four sides."""
    rows, columns = zip(*BORDER, strict=True)
    blue_green_red = np.stack([signatures.small_colour(photo)[rows, columns] for photo in images.signature])
    colours = blue_green_red.astype(np.float32)
    tints = colours - colours.mean(axis=2, keepdims=True)
    return np.concatenate([colours, tints], axis=2).reshape(len(images), -1)
