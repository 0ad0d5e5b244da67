"""Match the names in a label file to images."""

import posixpath
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable


def _parts(name: str) -> tuple[str, ...]:
    """Split a path into normalised parts, ignoring the kind of slash, the letter case and the encoding of accents."""
    path = posixpath.normpath(unicodedata.normalize("NFC", name).casefold().replace("\\", "/"))
    return tuple(part for part in path.split("/") if part not in ("", ".."))


class Names:
    def __init__(self, images: Iterable[str], alias: Callable[[str], str] = str) -> None:
        """Index the images. A name that matches no image directly can still match an image's `alias`."""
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
        """Return the images that match `name` in a label file in `folder`. The first rule with a match wins.

        The name is (1) a path from that folder; (2) the end of a path, under that folder if possible; (3) a path on
        the labelling machine that ends in an image's whole path from that folder; or (4) an alias.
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
