"""What the names of folders and files say: a split, and which folders belong together."""

import posixpath
import re
import unicodedata
from functools import lru_cache

_SPLITS = {"train": "train", "val": "val", "valid": "val", "validation": "val", "test": "test"}
_SPLIT_WORDS = _SPLITS | {"training": "train", "testing": "test"}
_PLAIN = re.compile(rf"({'|'.join(_SPLITS)})(?:20\d\d)?")
_LONGER = re.compile(
    rf"(?:.*[-_ .])?({'|'.join(_SPLIT_WORDS)})(?:[-_ ]?(?:\d+|data|dev|frames?|images?|imgs?|list|set|split))?"
)
_FOR_IMAGES = r"(?:data|frame|image|img|jpe?g|jpegimage|photo|picture|png)s?"
_FOR_LABELS = r"(?:ann|anno|annotation|density|ground|groundtruth|gt|h5|json|label|map|mat|npy|point|truth|txt|xml)s?"


def folded(name: str) -> str:
    """Return a name in the form that is compared: without regard to letter case or the encoding of accents."""
    return unicodedata.normalize("NFC", name).casefold()


def named_split(name: str, longer: bool = False) -> str | None:
    """Return the split of the first folder on a file's path that is named for one, as ``val`` and ``val2017`` are.

    With `longer`, names such as ``val_data`` and ``part-val`` count too, if no folder has a plain name.
    """
    return _split_of_folder(posixpath.dirname(name), longer)


@lru_cache(maxsize=1024)
def _split_of_folder(folder: str, longer: bool) -> str | None:
    patterns = (_PLAIN, _LONGER) if longer else (_PLAIN,)
    found = (pattern.fullmatch(part) for pattern in patterns for part in folder.lower().split("/"))
    return next((_SPLIT_WORDS[match[1]] for match in found if match), None)


def split_of_list(file: str) -> str | None:
    """Return the split that a list of images is named for, as ``part_a_val.list`` is."""
    found = _LONGER.fullmatch(posixpath.splitext(posixpath.basename(file))[0].lower())
    return _SPLIT_WORDS[found[1]] if found else None


def split_in_name(file: str) -> str | None:
    """Return the split that an export is named for, as ``instances_val2017.json`` is."""
    named = {_SPLIT_WORDS.get(word) for word in re.findall("[a-z]+", posixpath.basename(file).lower())} - {None}
    return named.pop() if len(named) == 1 else named_split(file)


@lru_cache(maxsize=1024)
def telling_words(path: str) -> tuple[str, ...]:
    """Return the words of a path, without those such as ``images`` and ``labels``, which only name a kind of file."""
    words = (_SPLIT_WORDS.get(word, word) for word in re.findall(r"[^\W_]+", folded(path)))
    return tuple(word for word in words if not re.fullmatch(f"{_FOR_IMAGES}|{_FOR_LABELS}", word))


def is_for_labels(folder: str) -> bool:
    return any(re.fullmatch(_FOR_LABELS, word) for word in re.findall(r"[^\W_]+", folded(folder)))


def are_apart(first: str, second: str) -> bool:
    """Return whether two files clearly belong to different splits, or to folders such as ``cam1`` and ``cam2``."""
    splits = {named_split(first, longer=True), named_split(second, longer=True)} - {None}
    one, other = ("".join(telling_words(own_folder(name))) for name in (first, second))
    numbered_alike = one != other and re.sub(r"\d", "", one) == re.sub(r"\d", "", other) != ""
    return len(splits) > 1 or numbered_alike


def own_folder(file: str) -> str:
    """Return the name of the nearest folder above a file that has a telling word, if any."""
    return next(filter(telling_words, reversed(posixpath.dirname(file).split("/"))), "")
