"""Render an HTML template. Every value is escaped, so user text stays text."""

import base64
import hashlib
from functools import cache
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from evallab.text import format_number

TEMPLATE_DIRECTORY = Path(__file__).with_name("templates")


def render_template(template: str, **values: object) -> bytes:
    page = _get_environment().get_template(template).render(**values)
    return page.encode(errors="backslashreplace")


@cache
def _get_environment() -> Environment:
    environment = Environment(
        loader=FileSystemLoader(TEMPLATE_DIRECTORY),
        autoescape=True,
        optimized=False,  # a template is rendered about once, so constant folding costs time
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        number=format_number,
        base64=lambda content: base64.b64encode(content).decode(),
        sha256=lambda text: hashlib.sha256(text.encode()).digest(),
        read_asset=lambda name: (TEMPLATE_DIRECTORY / name).read_text(encoding="utf-8"),
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    return environment
