"""Stage: drop duplicates, find groups and make splits that the ledger keeps stable."""

from dataclasses import replace

from pest_models.datasets.curation import LedgerOutgrown, curate
from pest_models.datasets.findings import summary, write_findings
from pest_models.datasets.ledger import read_ledger, write_ledger
from pest_models.datasets.tables import Dataset
from pest_models.errors import PestflowError
from tasks.params import Model

SHARE_TOLERANCE = 0.04


def run(model: Model) -> None:
    paths = model.paths
    ledger = read_ledger(paths.ledger)
    ingested = Dataset.load(paths.ingested, paths.data)
    try:
        curated = curate(ingested, model.data, model.seed, ledger)
    except LedgerOutgrown as error:
        raise PestflowError(f"{model.name}: {error}. Delete {paths.ledger} to split afresh") from None
    findings = write_findings(curated, model.data, paths.results("curate"))
    replace(curated, images=curated.images.drop(columns="signature")).save(paths.curated)
    write_ledger(paths.ledger, curated, ledger)
    print(f"{model.name}: {summary(findings)}")
    if ledger is None:
        return
    for split, share in (("val", model.data.val_share), ("test", model.data.test_share)):
        brought = model.data.keep_source_splits and (ingested.images.split == split).any()
        held = findings["splits"][split] / max(findings["used"], 1)
        if not brought and abs(held - share) > SHARE_TOLERANCE:
            print(
                f"{model.name}: {split} has {held:.0%} of the photos, not {share:.0%}. "
                f"Photos keep their earlier split until {paths.ledger} is deleted"
            )
