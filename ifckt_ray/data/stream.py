"""A live camera's URL, and its name."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from ifckt_ray.runs.calibration import as_stem
from ifckt_ray.utils import UserError
from ifckt_ray.utils.urls import SCHEMES, public_url

_GIVEN = re.compile(
    rf"\s*(?:(?P<name>[^=:?\r\n]+)=)?(?P<scheme>{'|'.join(SCHEMES)}):(?P<rest>[/\\].*)", re.I | re.DOTALL
)


@dataclass(frozen=True)
class Stream:
    url: str = field(repr=False)
    """With its password and tokens. Only FFmpeg may see it."""
    path: str
    """The URL without them."""
    camera: str

    @property
    def stem(self) -> str:
        """The camera's name, in a form that any file system takes."""
        return as_stem(self.camera)


def is_stream(given: str) -> bool:
    return bool(_GIVEN.fullmatch(given))


def parse_streams(given: Sequence[str]) -> list[Stream]:
    """Return each camera once, from ``URL`` or ``NAME=URL``. Without a name, it is named by its host and path."""
    streams: dict[str, Stream] = {}
    uses = Counter[str]()
    for match in filter(None, map(_GIVEN.fullmatch, given)):
        url = f"{match['scheme'].lower()}:{match['rest'].strip()}"
        if url not in streams:
            path = public_url(url)
            stream = Stream(url, path, match["name"] or path.partition("://")[2].rstrip("/"))
            uses[key := stream.stem.casefold()] += 1
            if uses[key] > 1 and match["name"]:
                raise UserError(f"Two cameras are named {stream.camera}. Give each its own name.")
            streams[url] = replace(stream, camera=f"{stream.camera}-{uses[key]}") if uses[key] > 1 else stream
    return list(streams.values())
