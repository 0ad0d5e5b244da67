"""Which image a name in a label file means."""

import posixpath
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable


def _parts(name: str) -> tuple[str, ...]:
    """Neither the kind of slash, nor case, nor how an accent is encoded tells two names apart."""
    path = posixpath.normpath(unicodedata.normalize("NFC", name).casefold().replace("\\", "/"))
    return tuple(part for part in path.split("/") if part not in ("", ".."))


class Names:
    def __init__(self, images: Iterable[str], alias: Callable[[str], str] = str) -> None:
        """An image also answers to its `alias`, where none has that name."""
        self._whole: dict[tuple[str, ...], list[str]] = defaultdict(list)
        self._ending: dict[tuple[str, ...], list[str]] = defaultdict(list)
        self._aliases: dict[str, list[str]] = defaultdict(list)
        for image in images:
            if (other := alias(posixpath.basename(image))) != posixpath.basename(image):
                self._aliases[other].append(image)
            parts = _parts(image)
            self._whole[parts].append(image)
            for start in range(len(parts)):
                self._ending[parts[start:]].append(image)

    def find(self, name: str, folder: str) -> list[str]:
        """The images that fit `name` in a label file in `folder`, by the first of these rules that any fit.

        It is a path from that folder; it is the end of a path, beneath that folder if possible; or it is a
        path on the machine where it was labelled, which ends in an image's whole path from that folder.
        """
        path = posixpath.normpath(posixpath.join(folder, name.replace("\\", "/").lstrip("/")))
        if fits := self._whole.get(_parts(path)):
            return [path] if path in fits else fits
        parts = _parts(name)
        if fits := self._ending.get(parts):
            return [image for image in fits if image.startswith(f"{folder}/")] or fits
        if ".." in name or name.startswith(("/", "\\")) or name[1:2] == ":":
            for start in range(1, len(parts)):
                if fits := self._whole.get(_parts(posixpath.join(folder, *parts[start:]))):
                    return fits
        return self._aliases.get(name, [])
