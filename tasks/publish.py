"""Replace the published model with the new one, unless it is worse.

Not a DVC stage: it changes the world outside the project, and what it decides depends on that world.
"""

from dataclasses import asdict, replace
from pathlib import Path

from pest_models.datasets.tables import Dataset
from pest_models.inference.card import Card
from pest_models.inference.published import POINTER, Shelf, is_s3, version_of
from pest_models.metrics.comparison import METRICS, compare
from tasks.layout import cache_folder, project_root
from tasks.params import Model, PublishSettings
from tasks.verdict import Verdict, read_verdict, write_verdict


def run(model: Model, settings: PublishSettings) -> Verdict:
    root = settings.to if is_s3(settings.to) else str(project_root() / Path(settings.to).expanduser())
    shelf, version = Shelf(f"{root.rstrip('/')}/{model.name}"), version_of(model.paths.model)
    earlier = read_verdict(model.paths)
    if version == shelf.current:
        verdict = Verdict(**shelf.versions[version]["verdict"])
    elif version in shelf.versions and earlier and earlier.published:
        return replace(
            earlier,
            published=False,
            reason=f"Left unpublished: {POINTER} has since moved on from it.",
            candidate=None,
        )
    else:
        verdict = _judge(model, shelf, settings.tolerance)
        if verdict.published:
            shelf.publish(model.paths.model, asdict(verdict))
    if verdict != earlier:  # the report depends on the file
        write_verdict(model.paths, verdict)
    return verdict


def _judge(model: Model, shelf: Shelf, tolerance: float) -> Verdict:
    def verdict(published: bool, reason: str) -> Verdict:
        return Verdict(
            published=published, reason=reason, metric=METRICS[model.kind], champion_version=shelf.current
        )

    if shelf.current is None:
        return verdict(True, "Published, as the first model of this name.")
    champion = shelf.fetch(shelf.current, cache_folder())
    new, old = Card.load(model.paths.model), Card.load(champion)
    if old.data["generated"] and not new.data["generated"]:
        return verdict(True, "Published, in place of a model of the generated sample.")
    if objection := _objection(new, old):
        return verdict(False, f"Not published: {objection}.")
    comparison = compare(model.paths.model, champion, Dataset.load(model.paths.curated, model.paths.data))
    if comparison is None:
        return verdict(False, "Not published: there is no labelled test photo that is new to both models.")
    if comparison.candidate >= comparison.champion:
        decided = verdict(True, "Published: it is no worse than the model it replaces.")
    elif comparison.candidate >= comparison.champion - tolerance:
        decided = verdict(True, f"Published: it is within {tolerance:g} of the model it replaces.")
    else:
        decided = verdict(False, "Not published: it is worse than the published model.")
    return replace(decided, **asdict(comparison))


def _objection(new: Card, old: Card) -> str | None:
    """Ways to be worse that the new model's own test photos cannot show."""
    if new.kind != old.kind:
        return f"the published model of this name is a {old.kind}"
    if new.data["generated"] and not old.data["generated"]:
        return "it learned from the generated sample, and the published model from real photos"
    if lost := sorted(set(old.classes) - set(new.classes)):
        return f"it lacks classes that the published model knows ({', '.join(lost)})"
    return None
