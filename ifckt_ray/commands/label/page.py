"""``label.html``: one self-contained page, with its pictures, script and style inside."""

import base64
import hashlib
from collections.abc import Mapping, Sequence
from importlib.resources import files
from typing import Any

import numpy as np
from jinja2 import Environment, StrictUndefined
from PIL import Image, ImageOps

from ifckt_ray.commands.label.folder import file_mark
from ifckt_ray.data.drawing import encoded
from ifckt_ray.data.images import as_ingested, cap_factor, decode, resized
from ifckt_ray.data.sample import Sample
from ifckt_ray.utils import Location
from ifckt_ray.utils.prefetch import parallel_map

MAX_SHOWN = 4096
"""The longest side of a picture in the page. Points are in the pixels of the original, whatever its size."""
SCRIPTS = ("region.js", "work.js", "csv.js", "viewer.js", "pointer.js", "messages.js", "files.js", "main.js")


def render_page(
    frames: Mapping[str, Sample],
    guesses: Mapping[str, np.ndarray],
    marks: Sequence[str],
    out: Location,
    then: Sequence[str],
) -> str:
    """Return the page for these frames, by path. `out` is its folder, and `then` the next command's words."""
    script, style = "\n".join(map(_template, SCRIPTS)), _template("label.css")
    policy = f"default-src 'none'; img-src data:; script-src {_source(script)}; style-src {_source(style)}; "
    listed = [
        {
            "name": name,
            "id": file_mark(name, sample.content)[-32:],
            "size": sample.size,
            "edges": _shade_edges(sample),
            "guesses": guesses[name].tolist() if name in guesses else [],
        }
        for name, sample in frames.items()
    ]
    page: dict[str, Any] = {
        "policy": policy + "base-uri 'none'; form-action 'none'",
        "marks": marks,
        "script": script,
        "style": style,
        "data": {"frames": listed, "folder": out.uri, "remote": out.remote, "then": then},
        "pictures": parallel_map(_pictures, frames.values()),
    }
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    return environment.from_string(_template("label.html")).render(page)


def _shade_edges(sample: Sample) -> list[int]:
    """Return the pixels at which the shade starts or ends, numbered row by row. The page tests its points on these."""
    if sample.region is None:
        return []
    return np.flatnonzero(np.diff(~sample.region.pixels(sample.size).ravel(), prepend=False)).tolist()


def _pictures(sample: Sample) -> tuple[str, str]:
    """Return the frame, and the shade over what lies outside its region, as data URIs.

    The frame is decoded here, so that the browser shows the pixels that training reads, in any format or rotation.
    """
    image = decode(sample.content, sample.name, as_ingested)
    image = resized(image, cap_factor(image, MAX_SHOWN))
    shade = ""
    if sample.region:
        outside = ImageOps.invert(sample.region.mask(sample.size).resize(image.size))
        if outside.getbbox():
            shade = _data_uri(Image.merge("LA", [Image.new("L", image.size), outside]), "PNG")
    return _data_uri(image, "JPEG"), shade


def _data_uri(image: Image.Image, kind: str) -> str:
    return f"data:image/{kind.lower()};base64,{base64.b64encode(encoded(image, kind)).decode()}"


def _template(name: str) -> str:
    return (files(__package__) / "templates" / name).read_text("utf-8")


def _source(text: str) -> str:
    """Return the Content-Security-Policy source that allows exactly this inline script or style."""
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
