"""The only reader of params.yaml: presets resolved, every key and value checked."""

import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields, is_dataclass, replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ConfigDict, TypeAdapter, ValidationError
from ruamel.yaml import YAML, YAMLError

from pest_models.amwnet import settings as amwnet
from pest_models.datasets.settings import DataSettings, Kind
from pest_models.errors import PestflowError
from pest_models.tddet import settings as tddet
from tasks.layout import PARAMS, Layout, project_root

Settings = TypeVar("Settings")

WEIGHTS_SETTINGS = ("weights", "companion_weights")
PRESETS: dict[Kind, Mapping[str, Any]] = {"detector": tddet.PRESETS, "classifier": amwnet.PRESETS}
# A name becomes part of paths, commands and dotted keys.
NAME = re.compile(r"[A-Za-z][A-Za-z0-9_-]{0,63}")
# DVC needs these keys in the file, so they can have no default.
EXAMPLES = {"seed": "0", "detectors": "{}", "classifiers": "{}", "model": "{preset: fast}"}
CHECKS = ConfigDict(extra="forbid", coerce_numbers_to_str=True, allow_inf_nan=False)


@dataclass(frozen=True, kw_only=True)
class PublishSettings:
    to: str = field(default="published", metadata={"min_length": 1})  # a folder, or s3://BUCKET/PREFIX
    # How far the new model's score may lie below the published one's and still replace it
    tolerance: float = field(default=0.0, metadata={"ge": 0, "le": 1})

    def __post_init__(self) -> None:
        if "://" in self.to and not self.to.lower().startswith("s3://"):
            raise ValueError(f"`to` is {self.to}, but should be a folder or an s3:// address")


@dataclass(frozen=True, kw_only=True)
class _Sections:
    seed: int = field(metadata={"ge": 0, "lt": 2**31})
    detectors: dict[Any, Any]
    classifiers: dict[Any, Any]
    publish: PublishSettings = field(default_factory=PublishSettings)


@dataclass(frozen=True, kw_only=True)
class _ModelSections:
    data: dict[str, Any]
    model: dict[str, Any]


@dataclass(frozen=True, kw_only=True)
class Model:
    name: str
    kind: Kind
    seed: int
    data: DataSettings
    model: tddet.DetectorSettings | amwnet.ClassifierSettings

    @property
    def paths(self) -> Layout:
        return Layout(self.name)


@dataclass(frozen=True, kw_only=True)
class Params:
    seed: int
    detectors: dict[str, Model]
    classifiers: dict[str, Model]
    publish: PublishSettings = field(default_factory=PublishSettings)

    @property
    def models(self) -> dict[str, Model]:
        return self.detectors | self.classifiers

    def select(self, names: list[str] | None) -> list[Model]:
        """The named models, or all of them."""
        for name in names or []:
            if name not in self.models:
                known = ", ".join(self.models) or "none"
                raise PestflowError(f"{PARAMS} has no model named {name}; it has: {known}")
        return [model for name, model in self.models.items() if not names or name in names]


def load_params(path: Path = PARAMS) -> Params:
    return check_params(read_yaml(path))


def read_yaml(path: Path) -> Any:
    """Read as DVC does: YAML 1.2, with repeated keys refused."""
    if not path.is_file():
        raise PestflowError(f"There is no {path} here: go to a project, or make one with `pestflow init DIR`")
    try:
        return YAML(typ="safe").load(path.read_bytes())
    except YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        where = f"{path}, line {mark.line + 1}" if mark else str(path)
        raise PestflowError(f"{where}: {getattr(error, 'problem', None) or error}") from error


def check_params(written: Any) -> Params:
    sections = check_fields(_Sections, written, "")
    taken: set[str] = set()
    for name in (*sections.detectors, *sections.classifiers):
        if not isinstance(name, str) or not NAME.fullmatch(name):
            raise PestflowError(
                f"{PARAMS}: {name!r} cannot name a model: start with a letter, "
                "then use letters, digits, - or _"
            )
        if name.lower() in taken:  # some file systems ignore case
            raise PestflowError(f"{PARAMS}: two models are named {name}; names are unique across kinds")
        taken.add(name.lower())

    def models(kind: Kind, entries: dict[str, Any]) -> dict[str, Model]:
        return {name: _resolve(name, kind, sections.seed, entry) for name, entry in entries.items()}

    return Params(
        seed=sections.seed,
        detectors=models("detector", sections.detectors),
        classifiers=models("classifier", sections.classifiers),
        publish=sections.publish,
    )


def weights_files(settings: object) -> dict[str, str]:
    """The local files of pretrained weights that `settings` name, by setting."""
    return {name: file for name, file in vars(settings).items() if name in WEIGHTS_SETTINGS and file}


def _resolve(name: str, kind: Kind, seed: int, entry: Any) -> Model:
    key = f"{kind}s.{name}"
    sections = check_fields(_ModelSections, entry, key)
    data = sections.data
    if isinstance(data.get("sources"), str):
        data = data | {"sources": [data["sources"]]}
    if not data.get("sources"):
        check_fields(DataSettings, data, f"{key}.data")  # a misspelt key is the better message
        raise PestflowError(f"{PARAMS}: {key}.data.sources must name at least one source")
    presets = PRESETS[kind]
    chosen = str(sections.model.get("preset", "fast"))
    if chosen not in presets:
        raise PestflowError(f"{PARAMS}: {key}.model.preset is {chosen}; choose from {', '.join(presets)}")
    preset = presets[chosen]
    settings = check_fields(type(preset), _merge(asdict(preset), sections.model), f"{key}.model")
    for setting, file in weights_files(settings).items():
        if not settings.pretrained:
            raise PestflowError(
                f"{PARAMS}: {key}.model.{setting} would go unused: also set pretrained to true"
            )
        settings = replace(settings, **{setting: str(project_root() / Path(file).expanduser())})
    return Model(
        name=name,
        kind=kind,
        seed=seed,
        data=check_fields(DataSettings, data, f"{key}.data"),
        model=settings,
    )


def _merge(base: Any, changes: Any) -> Any:
    if not (isinstance(base, dict) and isinstance(changes, dict)):
        return changes
    return base | {key: _merge(base.get(key), value) for key, value in changes.items()}


def check_fields(schema: type[Settings], written: Any, key: str, file: Path = PARAMS) -> Settings:
    """`written`, which stands under `key` in `file`, as the dataclass `schema`."""
    # Inside a list, because pydantic takes no configuration for a bare dataclass.
    adapter: TypeAdapter[list[Settings]] = TypeAdapter(list[schema], config=CHECKS)  # type: ignore[valid-type]
    try:
        [settings] = adapter.validate_python([written])
    except ValidationError as error:
        raise PestflowError(f"{file}: {_explain(error, schema, key)}") from error
    except PestflowError as error:
        raise PestflowError(f"{file}: {key}: {error}") from error
    _refuse_yes_or_no_for_numbers(settings, written, key, file)
    return settings


def _refuse_yes_or_no_for_numbers(settings: Any, written: dict[str, Any], key: str, file: Path) -> None:
    """Pydantic would read `epochs: true` as 1."""
    for name, value in written.items():
        result, inner = getattr(settings, name), f"{key}.{name}".lstrip(".")
        if isinstance(value, bool) and not isinstance(result, bool):
            raise PestflowError(f"{file}: {inner} is {str(value).lower()}: it should be a number")
        if is_dataclass(result):
            _refuse_yes_or_no_for_numbers(result, value, inner, file)


def _explain(error: ValidationError, schema: type, key: str) -> str:
    # A misspelt key also leaves the right one missing, and is the one to name.
    first = min(error.errors(), key=lambda found: found["type"] != "unexpected_keyword_argument")
    # Pydantic adds the name of a union's member to the location.
    steps = [
        str(step) for step in first["loc"][1:] if not re.fullmatch(r"int|float|str|.*[\[\]].*", str(step))
    ]
    where = ".".join([key, *steps]).strip(".") or "the file"
    match first["type"]:
        case "unexpected_keyword_argument":
            for step in steps[:-1]:
                schema = next(item.type for item in fields(schema) if item.name == step)  # type: ignore[assignment]
            known = [item.name for item in fields(schema)] if is_dataclass(schema) else []
            close = get_close_matches(steps[-1].lower(), known, n=1)
            hint = f"did you mean {close[0]}?" if close else f"here you can set {', '.join(known)}"
            return f"{where} is not a setting; {hint}"
        case "missing":
            example = EXAMPLES.get(steps[-1])
            return f"{where} is missing" + (f": add `{steps[-1]}: {example}`" if example else "")
        case "dict_type" | "dataclass_type":
            return f"{where} should hold keys and values; write {{}} for none"
        case "value_error":
            return f"{where}: {first['ctx']['error']}"
    return f"{where} is {first['input']!r}: {first['msg'].replace('Input', 'it', 1)}"
