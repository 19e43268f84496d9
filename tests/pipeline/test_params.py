import json
import re
from dataclasses import fields, is_dataclass
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from flows.request import check_request, parse_overrides
from pest_models.amwnet.settings import ClassifierSettings
from pest_models.datasets.settings import DataSettings
from pest_models.errors import PestflowError
from pest_models.tddet.settings import DetectorSettings
from tasks import scan_project
from tasks.params import PRESETS, PublishSettings, load_params

REPO = Path(__file__).parents[2]
PARAMS = """\
seed: 0
detectors:
  aphids:
    data: {sources: [sample]}
    model: {preset: fast}
classifiers:
  pepper:
    data: {sources: [leaves]}
    model: {preset: paper}
"""


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def load(text, encoding="utf-8"):
        Path("params.yaml").write_bytes(text.encode(encoding))
        return load_params()

    return load


def test_a_nested_override_keeps_the_rest_of_the_preset(load):
    pepper = load(PARAMS.replace("paper}", "paper, search: {particles: 6}, learning_rate: 1e-3}")).models[
        "pepper"
    ]
    preset = PRESETS["classifier"]["paper"]
    assert (pepper.model.search.particles, pepper.model.learning_rate) == (6, 0.001)
    assert (pepper.model.search.iterations, pepper.model.epochs) == (preset.search.iterations, preset.epochs)


@pytest.mark.parametrize("kind", PRESETS)
def test_every_preset_passes_its_own_checks(load, kind):
    name = {"detector": "aphids", "classifier": "pepper"}[kind]
    load(PARAMS)
    for preset, settings in PRESETS[kind].items():
        request = check_request(None, {f"{kind}s.{name}.model.preset": preset}, None)
        assert request.params.models[name].model == settings


@pytest.mark.parametrize(
    ("text", "encoding"),
    [(PARAMS.replace("\n", "\r\n"), "utf-8-sig"), (PARAMS.replace("[leaves]", "leaves"), "utf-8")],
)
def test_files_as_people_save_them_mean_the_same(load, text, encoding):
    assert load(text, encoding) == load(PARAMS)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (
            "paper}",
            "paper, epoch: 3}",
            "classifiers.pepper.model.epoch is not a setting; did you mean epochs?",
        ),
        (
            "paper}",
            "paper, search: {particle: 5}}",
            "model.search.particle is not a setting; did you mean particles?",
        ),
        ("paper}", "paper, epochs: 0}", "classifiers.pepper.model.epochs is 0: it should be greater"),
        ("paper}", "paper, epochs: many}", "classifiers.pepper.model.epochs is 'many'"),
        ("paper}", "paper, epochs: true}", "classifiers.pepper.model.epochs is true"),
        ("paper}", "paper, learning_rate: .nan}", "classifiers.pepper.model.learning_rate is nan"),
        ("paper}", "paper, weights: w.safetensors}", "model.weights would go unused"),
        ("preset: fast", "preset: slow", "detectors.aphids.model.preset is slow; choose from fast"),
        ("sources: [sample]", "source: [sample]", "data.source is not a setting; did you mean sources?"),
        ("[sample]", "[]", "source"),
        ("    model: {preset: fast}\n", "", "detectors.aphids.model is missing: add `model: {preset: fast}`"),
        (" {preset: fast}", "", "detectors.aphids.model should hold keys and values; write {}"),
        ("seed: 0", "sead: 0", "sead is not a setting; did you mean seed?"),
        ("seed: 0", "seed: 0\nseed: 1", "line 2"),
        ("seed: 0", "seed: 0\npublish: {to: 'gs://b'}", "should be a folder or an s3:// address"),
        ("  aphids:", "\taphids:", "line 3"),
        ("pepper", "Aphids", "two models are named Aphids"),
        ("pepper", "bell pepper", "'bell pepper' cannot name a model"),
        (PARAMS, "", "the file should hold keys and values"),
    ],
)
def test_a_mistake_is_named_in_one_line(load, old, new, message):
    with pytest.raises(PestflowError, match=re.escape(message)) as refusal:
        load(PARAMS.replace(old, new))
    assert "\n" not in str(refusal.value)


def test_an_override_changes_one_model_of_two_that_share_an_anchor(load):
    load(
        "seed: 0 # a comment\ndetectors: {}\nclassifiers:\n"
        "  one: &shared\n    data: {sources: [sample]}\n    model: {epochs: 2}\n  two: *shared\n"
    )
    request = check_request(None, parse_overrides(["+classifiers.one.model.epochs=5"]), None)
    assert [model.model.epochs for model in request.params.models.values()] == [5, 2]
    assert "# a comment" in request.params_text
    assert YAML(typ="safe").load(Path("params.yaml"))["classifiers"]["one"]["model"] == {"epochs": 2}


@pytest.mark.parametrize(
    ("models", "assignment", "name", "message"),
    [
        (["aphid"], "seed=1", None, "no model named aphid; it has: aphids, pepper"),
        (None, "seed", None, "write KEY=VALUE"),
        (None, "seed.x=1", None, "seed.x is not a setting"),
        (None, "detectors.aphids.model.stepz=1", None, "did you mean steps?"),
        (None, "seed=1", "my run", "cannot name an experiment"),
    ],
)
def test_a_wrong_request_is_refused(load, models, assignment, name, message):
    load(PARAMS)
    with pytest.raises(PestflowError, match=re.escape(message)):
        check_request(models, parse_overrides([assignment]), name)


@pytest.mark.parametrize("source", [".", "data", "data/pepper", "data/aphids/photos", "models/pepper#train"])
def test_a_source_among_any_models_outputs_is_refused(load, source):
    with pytest.raises(PestflowError, match="which the pipeline overwrites"):
        scan_project.run(load(PARAMS.replace("[leaves]", f"['{source}']")))


@pytest.mark.parametrize("page", ["README.md", "docs/data.md", "docs/settings.md"])
def test_the_manuals_examples_can_be_pasted(load, page):
    examples = re.findall(
        r"```yaml\n((?:seed|detectors|classifiers):.*?)```", (REPO / page).read_text(), re.DOTALL
    )
    assert examples
    for example in examples:
        written = YAML(typ="safe").load(example)
        whole = written if page == "README.md" else YAML(typ="safe").load(PARAMS) | written
        assert load(json.dumps(whole)).models


def keys_and_defaults(settings, prefix=""):
    for item in fields(settings):
        value = getattr(settings, item.name)
        if is_dataclass(value):
            yield from keys_and_defaults(value, f"{prefix}{item.name}.")
        else:
            yield prefix + item.name, list(value) if isinstance(value, tuple) else value


@pytest.mark.parametrize(
    ("heading", "defaults"),
    [
        ("data", DataSettings(sources=("sample",))),
        ("model: detectors", DetectorSettings()),
        ("model: classifiers", ClassifierSettings()),
        ("publish", PublishSettings()),
    ],
)
def test_the_manual_lists_every_setting_with_its_default(heading, defaults):
    section = (REPO / "docs/settings.md").read_text().split(f"\n## {heading}\n")[1].split("\n## ")[0]
    rows = re.findall(r"^\| `([\w.]+)` \| `(.*?)` \|", section, re.MULTILINE)
    assert {key: YAML(typ="safe").load(value) for key, value in rows} == dict(keys_and_defaults(defaults))
