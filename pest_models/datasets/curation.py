"""From photos as read to photos fit to train on: copies out, groups found, splits made."""

from dataclasses import replace

import numpy as np
import pandas as pd

from pest_models.datasets.copies import settle_copies
from pest_models.datasets.duplicates import Link, connected, find_links
from pest_models.datasets.settings import DataSettings
from pest_models.datasets.splits import assign_splits, rank
from pest_models.datasets.tables import PROBLEM_COLUMNS, SET_ASIDE, USED, Dataset
from pest_models.errors import PestflowError

LEAKS = "the source's split leaks"
MAX_TRAINING_LOSS = 0.25  # of the photos left for training


class LedgerOutgrown(PestflowError):
    """The groups are no longer those that the remembered splits were made with."""


def curate(
    dataset: Dataset, settings: DataSettings, seed: int, ledger: pd.DataFrame | None = None
) -> Dataset:
    """Every row is kept. Photos in use get a group and a split; the others have no split."""
    everything = dataset.images.reset_index(drop=True)
    used = dataset.used()
    images = used.images if settings.keep_source_splits else used.images.assign(split="")
    links = find_links(images.hash.tolist(), images.signature.tolist())
    verdicts, problems = settle_copies(replace(used, images=images), links)
    images = images.assign(**verdicts)
    images["group"] = _groups(images, links)
    problems += _set_leaks_aside(images)

    earlier = _earlier_ranks(images, ledger)
    remembered = earlier.groupby(images.group).max()
    kept = replace(used, images=images).used()
    splits = images.group.map(assign_splits(kept, remembered, settings, seed)) if len(kept.images) else ""
    images["split"] = pd.Series(splits, images.index, dtype="str").where(images.status == USED, "")
    _check_training_survives(earlier, images, settings)

    rows = everything.index[everything.status == USED]
    everything = everything.assign(split="")
    for column in ("status", "duplicate_of", "group", "split"):
        everything.loc[rows, column] = images[column].to_numpy()
    found = pd.DataFrame(sorted(problems), columns=list(PROBLEM_COLUMNS)).astype(PROBLEM_COLUMNS)
    return replace(
        dataset, images=everything, problems=pd.concat([dataset.problems, found], ignore_index=True)
    )


def _groups(images: pd.DataFrame, links: list[Link]) -> pd.Series:
    """Join the given groups with copies and near-identical shots. A group with no name takes a photo's."""
    names = images.group.where(images.group != "", images.path)
    codes, distinct = pd.factorize(names)
    joined = connected(len(distinct), [(codes[link.outer], codes[link.inner]) for link in links])[codes]
    choice = pd.DataFrame({"unnamed": images.group == "", "dropped": images.status != USED, "name": names})
    chosen = (
        choice.sort_values(list(choice.columns)).assign(joined=pd.Series(joined)).drop_duplicates("joined")
    )
    return pd.Series(joined).map(chosen.set_index("joined").name).astype("str")


def _set_leaks_aside(images: pd.DataFrame) -> list[tuple[str, str, str]]:
    """Where a source spreads a group over splits, the photos nearer to training go: its test set stands."""
    own = rank(images.split).where(images.status == USED, -1)
    furthest = own.groupby(images.group).transform("idxmax")
    leaking = images[(own >= 0) & (own < own[furthest].to_numpy())]
    images.loc[leaking.index, "status"] = SET_ASIDE
    others = images.loc[furthest[leaking.index]]
    return [
        (path, f"{LEAKS}: this {split} photo is in one group with {other}, in {other_split}", SET_ASIDE)
        for path, split, other, other_split in zip(
            leaking.path, leaking.split, others.path, others.split, strict=True
        )
    ]


def _earlier_ranks(images: pd.DataFrame, ledger: pd.DataFrame | None) -> pd.Series:
    if ledger is None:
        return rank(pd.Series("", images.index))
    known = rank(ledger.split).groupby(ledger.hash.to_numpy()).max()
    return pd.Series(known.reindex(images.hash, fill_value=-1).to_numpy(np.int64), images.index)


def _check_training_survives(earlier: pd.Series, images: pd.DataFrame, settings: DataSettings) -> None:
    """Groups given after the first run can tie most photos to one that the ledger holds out."""
    free = (images.status == USED) & (earlier <= 0)
    pulled = free & (earlier.groupby(images.group).transform("max") > 0)
    trained = free & (earlier == 0)
    # Of new photos, the held-out share is expected to join held-out groups.
    expected = (settings.val_share + settings.test_share) * (free & ~trained).sum()
    if pulled.sum() > expected + max(10, MAX_TRAINING_LOSS * free.sum()):
        raise LedgerOutgrown(
            f"{pulled.sum():,} of the {free.sum():,} photos left for training share a group with photos "
            "that were held out earlier"
        )
