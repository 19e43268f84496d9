"""The data report: a page of its own for `inspect`, and a section of the pipeline's report."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from markupsafe import Markup

from pest_models.datasets.sources import without_secrets
from pest_models.reporting.page import render


def data_section(folder: Path) -> Markup:
    """From the `findings.json` that curation left in `folder`."""
    return Markup(render("data.html", data=json.loads((folder / "findings.json").read_text())))


def data_page(findings: dict[str, Any], sources: Sequence[str], generated: bool) -> str:
    names = [without_secrets(source) for source in sources]
    return render("data_page.html", data=findings, sources=names, generated=generated)
