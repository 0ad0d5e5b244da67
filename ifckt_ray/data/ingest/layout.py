"""Choose the readers of a folder by the images that they label, and report the label files that lose."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from ifckt_ray.data.ingest.framing import Framed
from ifckt_ray.data.ingest.readers import READERS, folder, heads
from ifckt_ray.data.ingest.readers.base import Listing, Reader
from ifckt_ray.data.sample import Label
from ifckt_ray.utils import UserError, log, some_of


class Layout(NamedTuple):
    reader: Reader
    accounted: set[str]
    """The files that the reader reads, or that have been reported."""


class _Claim(NamedTuple):
    reader: Reader
    files: Sequence[str]

    def view(self, listing: Listing) -> Listing:
        """Return the listing as this reader is given it."""
        defaults = {key: choices[0] for key, choices in self.reader.options.items()}
        return replace(listing, claimed=self.files, options={**defaults, **listing.options})


def choose_layout(listing: Listing, name: str | None, labels: bool) -> Layout:
    """Return the layout called `name`, or else detect it. If `labels` is false, no label file is opened."""
    claims = _detect(listing, labels) if name is None else [_named(listing, name, labels)]
    chosen = _choose(listing, claims) if labels and len(claims) > 1 else claims[:1]
    reader = _joined(chosen) if chosen else folder.READER
    return Layout(reader, {file for claim in (claims if labels else chosen) for file in claim.files})


def settle_options(reader: Reader, given: Mapping[str, str]) -> dict[str, str]:
    """Check the options. A benchmark's are always stated, with their defaults; the others only if given."""
    allowed = {**reader.options, **(heads.OPTIONS if reader.has_marks else {})}
    for key, value in given.items():
        if key not in allowed or not value or (allowed[key] and value not in allowed[key]):
            offered = ", ".join(f"{name}={'|'.join(choices) or 'NAME,NAME'}" for name, choices in allowed.items())
            raise UserError(f"--option {key}={value}: the {reader.name} format takes {offered or 'no options'}.")
    return {key: choices[0] for key, choices in reader.options.items()} | dict(given)


def _named(listing: Listing, name: str, labels: bool) -> _Claim:
    if name not in READERS:
        raise UserError(f"There is no format {name}. Choose from {', '.join(READERS)}.")
    reader = folder.READER if READERS[name].by_content and not labels else READERS[name]
    if not (files := reader.claims(listing)):
        raise UserError(f"{listing.root} is not in the {name} layout. Leave --format out to detect it.")
    return _Claim(reader, list(files))


def _detect(listing: Listing, labels: bool) -> list[_Claim]:
    """Let each reader claim its files, among those that earlier readers left."""
    claims, media = [], set(folder.media(listing))
    for reader in READERS.values():
        if reader is not folder.READER and (labels or not reader.by_content) and (files := reader.claims(listing)):
            claims.append(_Claim(reader, list(files)))
            taken = set(files) - media
            listing = replace(listing, names=[name for name in listing.names if name not in taken])
    return claims


def _choose(listing: Listing, claims: list[_Claim]) -> list[_Claim]:
    """Return the claim that labels the most images, and those that label only other images."""
    labelled: list[tuple[_Claim, set[str]]] = []
    for claim in claims:
        try:
            labelled.append((claim, set(claim.reader.label_files(claim.view(listing)))))
        except UserError as error:
            if claim is claims[0]:
                other = claims[1].reader.name
                raise UserError(f"{error} To read the {other} labels instead, ingest with --format {other}.") from None
            log.warning(f"{error} Its {claim.reader.name} labels are not read: {some_of(claim.files, 3)}.")
    labelled.sort(key=lambda item: _rank(item[0].reader, len(item[1])), reverse=True)
    (best, covered), *others = labelled
    chosen = [best]
    for claim, images in others:
        if images and not covered & images and _can_join([*chosen, claim]):
            chosen.append(claim)
            covered |= images
        else:
            _report_loser(listing, claim, best, images <= covered)
    return chosen


def _rank(reader: Reader, images: int) -> tuple[bool, bool, bool, int]:
    """Points come before counts, and a points.csv before all: it is how users correct the labels of another format."""
    return images > 0, reader.has_points, reader.name == "points-csv", images


def _can_join(claims: Sequence[_Claim]) -> bool:
    """Counts do not mix with points. A benchmark with scenes or lists of its own takes no other images."""
    return len({claim.reader.has_points for claim in claims}) == 1 and all(
        claim.reader.takes_all_images for claim in claims
    )


def _report_loser(listing: Listing, claim: _Claim, best: _Claim, adds_nothing: bool) -> None:
    files = [file for file in claim.files if not folder.is_media(file)]
    outdone = best.reader.has_points and best.reader.name != "points-table" and not claim.reader.has_points
    say = log.info if adds_nothing and outdone else log.warning
    if files:
        say(
            f"{listing.root}: its {best.reader.name} labels are read, and not its {claim.reader.name} labels "
            f"({some_of(files, 3)}). To read those instead, ingest with --format {claim.reader.name}."
        )


def _joined(claims: Sequence[_Claim]) -> Reader:
    """Return one reader of all the claims' labels. One that has its own rule for splits decides them."""
    main = min(claims, key=lambda claim: (claim.reader.images is folder.images, claim.reader.by_content))

    def labels(listing: Listing, images: Sequence[str]) -> dict[str, Label | Framed]:
        found = (claim.reader.labels(claim.view(listing), images) for claim in claims)
        return {image: label for part in found for image, label in part.items()}

    return replace(
        main.reader,
        name="+".join(claim.reader.name for claim in claims),
        images=lambda listing: main.reader.images(main.view(listing)),
        labels=labels,
        has_marks=any(claim.reader.has_marks for claim in claims),
    )
