"""Stage: drop duplicates, find groups and make splits that the ledger keeps stable."""

from dataclasses import replace

from pest_models.datasets.curation import LedgerOutgrown, curate
from pest_models.datasets.findings import summary, write_findings
from pest_models.datasets.ledger import read_ledger, write_ledger
from pest_models.datasets.tables import Dataset
from pest_models.errors import PestflowError
from tasks.params import Model


def run(model: Model) -> None:
    paths = model.paths
    ledger = read_ledger(paths.ledger)
    try:
        curated = curate(Dataset.load(paths.ingested, paths.data), model.data, model.seed, ledger)
    except LedgerOutgrown as error:
        raise PestflowError(f"{model.name}: {error}. Delete {paths.ledger} to split afresh") from None
    findings = write_findings(curated, model.data, paths.results("curate"))
    replace(curated, images=curated.images.drop(columns="signature")).save(paths.curated)
    write_ledger(paths.ledger, curated, ledger)
    print(f"{model.name}: {summary(findings)}")
