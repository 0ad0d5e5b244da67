"""Cameras that the public data sets lack, made from their pictures."""

import csv
from collections.abc import Callable
from itertools import product
from pathlib import Path

import numpy as np
from PIL import Image

from ifckt_ray.data.sample import inside
from ifckt_ray.data.shards import LabelledImages

WINDOW, STEP = (512, 384), 64
MOST_PEOPLE, FRAMES = 6, 80
FOUR_K, STREET, WIDE_FRAMES = (3840, 2160), (1024, 768), {"train": 10, "test": 3}
LECTURE = ("2017-02-22_08-37", "2017-02-22_09-57")
DUSK_HOUR = "18"


def dimmed(raw: Path, copy: Path) -> Path:
    """A made-up dusk: about half as bright, bluer, with crushed shadows and a sensor's noise."""
    rng = np.random.default_rng(0)
    for file in sorted(filter(Path.is_file, raw.rglob("*"))):
        (place := copy / file.relative_to(raw)).parent.mkdir(parents=True, exist_ok=True)
        if file.suffix != ".jpg":
            place.write_bytes(file.read_bytes())
            continue
        light = np.asarray(Image.open(file).convert("RGB")) / 255
        pixels = 255 * light**1.5 * (0.45, 0.5, 0.6) + rng.normal(0, 2, light.shape)
        Image.fromarray(pixels.round().clip(0, 255).astype(np.uint8)).save(place, quality=95)
    return copy


def wide(splits: dict[str, LabelledImages], copy: Path) -> Path:
    """A 4K camera with small people: street pictures at their own size, side by side."""
    rows: list[tuple[object, ...]] = [("image", "x", "y")]
    for split, images in splits.items():
        (copy / split).mkdir(parents=True, exist_ok=True)
        places = iter(range(len(images)))
        for number in range(WIDE_FRAMES[split]):
            frame, name = Image.new("RGB", FOUR_K), f"{split}/{number:03}.jpg"
            for corner in product(range(0, FOUR_K[0], STREET[0]), range(0, FOUR_K[1], STREET[1])):
                frame.paste(images.image(index := next(places)), corner)
                heads = images.points(index) + corner
                rows += [(name, *head) for head in heads[inside(heads, FOUR_K)].tolist()]
            frame.save(copy / name, quality=95)
    with (copy / "points.csv").open("w", newline="") as file:
        csv.writer(file).writerows(rows)
    return copy


def day_and_night(stations: Path, copy: Path) -> Path:
    """The bus stations' train frames from the day, and their test frames from the night. A name ends with hhmmss."""
    _copy_frames(stations / "train", copy / "train", lambda name: name[-10:-8] < DUSK_HOUR)
    _copy_frames(stations / "test", copy / "test", lambda name: name[-10:-8] > DUSK_HOUR)
    return copy


def one_lecture(hall: Path, copy: Path) -> Path:
    """The hall's frames of one full lecture, in which everyone keeps their seat. They are all in one train split."""
    return _copy_frames(hall / "train", copy, lambda name: LECTURE[0] <= name < LECTURE[1])


def _copy_frames(folder: Path, copy: Path, is_wanted: Callable[[str], bool]) -> Path:
    header, *rows = csv.reader((folder / "points.csv").read_text("utf-8").splitlines())
    rows = [row for row in rows if is_wanted(row[0])]
    copy.mkdir(parents=True, exist_ok=True)
    for name in {row[0] for row in rows}:
        (copy / name).write_bytes((folder / name).read_bytes())
    with (copy / "points.csv").open("w", newline="") as file:
        csv.writer(file).writerows([header, *rows])
    return copy


def quiet(splits: dict[str, LabelledImages], copy: Path) -> Path:
    """Nearly empty streets: the emptiest window of each picture, if it holds few people."""
    rows: list[tuple[object, ...]] = [("image", "x", "y")]
    for split, images in splits.items():
        (copy / split).mkdir(parents=True, exist_ok=True)
        windows = ((index, *_emptiest(images, index)) for index in range(len(images)))
        for index, (left, top), heads in [one for one in windows if len(one[2]) <= MOST_PEOPLE][:FRAMES]:
            name = f"{split}/{index:03}.png"
            images.image(index).crop((left, top, left + WINDOW[0], top + WINDOW[1])).save(copy / name)
            rows += [(name, *head) for head in heads.tolist() or [("", "")]]
    with (copy / "points.csv").open("w", newline="") as file:
        csv.writer(file).writerows(rows)
    return copy


def _emptiest(images: LabelledImages, index: int) -> tuple[tuple[int, ...], np.ndarray]:
    """Return the window's corner, and the heads in it."""
    points, size = images.points(index), images.image(index).size
    corners = product(*(range(0, whole - side + 1, STEP) for whole, side in zip(size, WINDOW, strict=True)))
    windows = [(corner, (points - corner)[inside(points - corner, WINDOW)]) for corner in corners]
    return min(windows, key=lambda window: len(window[1]))
