"""Rendering of the Jinja templates in page/."""

import functools
from base64 import b64encode
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup


def render_page(template: str, **variables: object) -> bytes:
    """Return the UTF-8 HTML of page/`template`, filled with `variables`, which are escaped."""
    page = _create_environment().get_template(template).render(variables)
    return page.encode(errors="replace")  # A file name need not be valid UTF-8.


def read_asset(name: str) -> Markup:
    """Return the text of the script or style sheet page/`name`."""
    return Markup((files("pyaai.report") / "page" / name).read_text("utf-8"))


@functools.cache
def _create_environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("pyaai.report", "page"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["data_uri"] = _encode_data_uri
    environment.globals["read_asset"] = read_asset
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    return environment


def _encode_data_uri(content: bytes, media_type: str) -> str:
    return f"data:{media_type};base64,{b64encode(content).decode()}"
