"""How many leaves cross a split, with their sheet and without it, and the size after expansion.

python -m benchmarks.leaks FOLDER SHEET      (the sheet has the columns path and leaf_id)
"""

import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from pest_models.amwnet.settings import PRESETS
from pest_models.datasets.curation import curate
from pest_models.datasets.expansion import expand
from pest_models.datasets.intake import read_sources
from pest_models.datasets.settings import DataSettings
from pest_models.datasets.sheets import read_sheet


def crossings(images: pd.DataFrame, leaves: pd.Series) -> dict[str, str]:
    leaf = images.path.map(leaves).replace("", None)
    crossing = images.split.groupby(leaf).nunique() > 1
    seen = leaf[images.split == "test"].dropna().isin(leaf[images.split == "train"])
    return {
        "groups": str(images.group.nunique()),
        "leaves that cross": f"{crossing.sum()} of {len(crossing)} ({crossing.mean():.1%})",
        "test photos whose leaf is in training": f"{seen.mean():.1%}",
    }


def main(folder: str, sheet: str) -> None:
    leaves = read_sheet(Path(sheet), ["path", "leaf_id"]).set_index("path").leaf_id
    bare = DataSettings(sources=(folder,))
    given = replace(bare, group_sheet=sheet, group_column="leaf_id")
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        without, grouped = (curate(read_sources(one, "classifier", scratch), one, 0) for one in (bare, given))
        images = without.used().images
        shuffled = images.assign(split=np.random.default_rng(0).permutation(images.split), group=images.path)
        splits = {"random split": shuffled, "no sheet": images, "with the sheet": grouped.used().images}
        print(pd.DataFrame({title: crossings(split, leaves) for title, split in splits.items()}).to_string())
        expanded = expand(
            replace(grouped, root=scratch), PRESETS["paper"].expand_to, 0, scratch / "new"
        ).used()
        print(pd.crosstab(expanded.images.label, expanded.images.split, margins=True))


if __name__ == "__main__":
    main(*sys.argv[1:])
