"""HTML pages that are one file: they load nothing, run no script, and keep users' text as text."""

import base64
from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

ABSENT = "–"  # noqa: RUF001


def render(template: str, **context: Any) -> str:
    return _environment().get_template(template).render(**context)


def data_uri(content: bytes, media_type: str = "image/jpeg") -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


def number(value: float | None, digits: int = 0) -> str:
    """With thousands separated; a dash for a figure that could not be measured."""
    return ABSENT if value is None or value != value else f"{value:z,.{digits}f}"


def percent(share: float | None, digits: int = 0) -> str:
    return ABSENT if share is None or share != share else f"{share:z.{digits}%}"


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("pest_models.reporting"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters.update(number=number, percent=percent, counted=counted)
    return environment
