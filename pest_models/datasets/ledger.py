"""The splits' memory: where each photo ever seen was put, by the hash of its bytes.

It is a CSV file in git, sorted so that it merges well. A photo that is listed twice, as after a merge,
keeps the split that is furthest from training.
"""

import re
from pathlib import Path

import pandas as pd

from pest_models.datasets.sheets import read_sheet, write_csv
from pest_models.datasets.splits import rank
from pest_models.datasets.tables import SPLITS, Dataset
from pest_models.errors import PestflowError

COLUMNS = ["hash", "split"]
MERGE_MARKER = re.compile(r"[<=>|]{7}")


def read_ledger(path: Path) -> pd.DataFrame | None:
    if not path.exists():
        return None
    ledger = read_sheet(path, COLUMNS)[COLUMNS].apply(lambda column: column.str.lower())
    ledger = ledger[~ledger.hash.str.match(MERGE_MARKER) & (ledger.hash != "hash")]
    wrong = ledger[~ledger.split.isin(SPLITS) | ~ledger.hash.str.fullmatch("[0-9a-f]+")]
    if len(wrong):
        raise PestflowError(f"{path}, line {wrong.index[0]}: expected a hash, then train, val or test")
    return ledger


def write_ledger(path: Path, curated: Dataset, earlier: pd.DataFrame | None) -> None:
    """Copies are recorded with the photo they copy, and photos that have left the sources stay."""
    images = curated.images
    kept_as = images.duplicate_of.where(images.duplicate_of != "", images.path)
    now = pd.DataFrame({"hash": images.hash, "split": kept_as.map(images.set_index("path").split)})
    ledger = pd.concat([earlier, now[now.split.isin(SPLITS)]], ignore_index=True)
    ledger = ledger.assign(rank=rank(ledger.split)).sort_values(["hash", "rank"])
    write_csv(ledger.drop_duplicates("hash", keep="last")[COLUMNS], path)
