"""Build the readers of labelling tools' exports: files of any name, which are recognised by their content."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from ifckt_ray.data.ingest.framing import Framed
from ifckt_ray.data.ingest.readers import folder
from ifckt_ray.data.ingest.readers.base import Listing, Reader, as_text
from ifckt_ray.data.ingest.readers.heads import heads
from ifckt_ray.data.ingest.readers.marks import Entry
from ifckt_ray.data.ingest.readers.names import Names, path_parts
from ifckt_ray.data.ingest.readers.pairing import candidates, one_to_one
from ifckt_ray.data.ingest.readers.paths import folded, own_folder
from ifckt_ray.utils import Location, UserError, log, some_of


@dataclass(frozen=True)
class Export:
    """A format in which one file labels many images."""

    suffixes: tuple[str, ...]
    fits: Callable[[str], bool]
    entries: Callable[[Location], Iterable[Entry]]
    lists_unlabelled: bool = True
    """Whether an image that nobody has labelled yet may look like one without people."""
    fits_within: int | None = None
    """The number of bytes that `fits` needs, if not all."""

    def reader(self, name: str) -> Reader:
        images = partial(folder.images_by_label_files, label_files=self._label_files)
        return Reader(name, self._claims, images, self._label_files, self._labels, by_content=True, has_marks=True)

    def _claims(self, listing: Listing) -> list[str]:
        starts = listing.starts(listing.ending(*self.suffixes), self.fits_within)
        return [name for name, start in starts if self.fits(as_text(start))]

    def _read(self, listing: Listing) -> dict[str, tuple[str, Entry]]:
        """Return each image's file and entry."""
        names, found = Names(folder.photos(listing)), dict[str, tuple[str, Entry]]()
        for file in listing.claimed:
            for entry in self.entries(listing.root / file):
                place = f"{listing.root / file}{f', line {entry.line}' if entry.line else ''}"
                image, *others = names.find(entry.spellings, file) or [""]
                if not image:
                    raise UserError(f"{place}: there is no image {entry.spellings[0]!r}. Put it in the folder.")
                if others:
                    fits = f"{entry.spellings[-1]} fits {image} and {others[0]}"
                    raise UserError(f"{place}: {fits}. Put the export beside its images.")
                if image in found:
                    raise UserError(f"{place} labels {image}, as {found[image][0]} does already. Keep one export.")
                found[image] = file, entry
        _refuse_other_cameras(listing, found)
        return found

    def _label_files(self, listing: Listing) -> dict[str, str]:
        return {image: file for image, (file, _) in self._read(listing).items()}

    def _labels(self, listing: Listing, images: Sequence[str]) -> dict[str, Framed]:
        if not (entries := {image: entry for image, (_, entry) in self._read(listing).items()}):
            log.warning(f"{listing.root}: no image has a finished label in {some_of(listing.claimed)}.")
        return _with_empty_reported(listing, heads(listing, entries, images), self.lists_unlabelled)


@dataclass(frozen=True)
class FilePerImage:
    """A format in which a file labels the image that it is named after, or else the one that it names."""

    suffix: str
    fits: Callable[[str], bool]
    entry: Callable[[Location], Entry]
    companions: Callable[[Listing], list[str]]
    """Return the tool's other files, which hold no labels."""
    lists_unlabelled: bool = False

    def reader(self, name: str) -> Reader:
        return Reader(name, self._claims, folder.images, self._files, self._labels, by_content=True, has_marks=True)

    def _claims(self, listing: Listing) -> list[str]:
        files = [name for name, content in listing.starts(listing.ending(self.suffix)) if self.fits(as_text(content))]
        paired = list(self._candidates(listing, files))
        return paired and paired + self.companions(listing)

    def _candidates(self, listing: Listing, files: Sequence[str]) -> dict[str, list[str]]:
        found = candidates(listing, files)
        unsettled = [file for file in files if len(found.get(file, ())) != 1]
        names, taken = Names(folder.photos(listing) if unsettled else ()), {f[0] for f in found.values() if len(f) == 1}
        for file in unsettled:
            with suppress(UserError):
                fits = names.find(self.entry(listing.root / file).spellings, file)
                found |= {file: fits} if len(fits) == 1 and fits[0] not in taken else {}
        return found

    def _files(self, listing: Listing) -> dict[str, str]:
        companions = set(self.companions(listing))
        return one_to_one(listing, self._candidates(listing, [f for f in listing.claimed if f not in companions]))

    def _labels(self, listing: Listing, images: Sequence[str]) -> dict[str, Framed]:
        entries = {image: self.entry(listing.root / file) for image, file in self._files(listing).items()}
        return _with_empty_reported(listing, heads(listing, entries, images), self.lists_unlabelled)


def _refuse_other_cameras(listing: Listing, found: dict[str, tuple[str, Entry]]) -> None:
    """If a file names some images of a folder by that folder, then those that it names by another are not these."""
    spelled = {image: own_folder("/".join(path_parts(entry.spellings[0]))) for image, (_, entry) in found.items()}
    named = {(found[image][0], name) for image, name in spelled.items() if name == folded(own_folder(image))}
    for image, (file, entry) in found.items():
        if (own := folded(own_folder(image))) and spelled[image] not in ("", own) and (file, own) in named:
            raise UserError(f"{listing.root / file}: there is no image {entry.spellings[0]!r}. Put it in the folder.")


def _with_empty_reported(listing: Listing, labels: dict[str, Framed], in_doubt: bool) -> dict[str, Framed]:
    if in_doubt and (empty := [image for image, label in labels.items() if not len(label.points)]):
        advice = "An export cannot say whether they are unlabelled. If they are, remove them from it."
        log.warning(f"{listing.root}: {some_of(empty)} count as holding nobody. {advice}")
    return labels
