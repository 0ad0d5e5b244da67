"""COCO JSON. Each annotation is one person, placed at the mean of the head keypoints, or else by the box."""

import re
from collections.abc import Iterator
from pathlib import PureWindowsPath

import numpy as np
from pydantic import BaseModel, Field, FiniteFloat

from ifckt_ray.data.ingest.readers.exports import Entry, Export, Mark, read_json
from ifckt_ray.data.sample import frame_of
from ifckt_ray.utils import Location, UserError

_ON_THE_HEAD = re.compile(r"(?<![a-z])(head|face|nose|eye|ear)(?![a-z])", re.IGNORECASE)


class _Image(BaseModel):
    id: int | str
    file_name: str
    width: int | None = None
    height: int | None = None


class _Annotation(BaseModel):
    image_id: int | str
    category_id: int | str | None = None
    bbox: list[FiniteFloat] | None = None
    keypoints: list[FiniteFloat] | None = None
    iscrowd: bool = False


class _Category(BaseModel):
    id: int | str | None = None
    name: str = ""
    keypoints: list[str] = Field(default_factory=list)


class _Document(BaseModel):
    images: list[_Image]
    annotations: list[_Annotation]
    categories: list[_Category] = Field(default_factory=list)


def _mark(annotation: _Annotation, category: _Category) -> Mark:
    if annotation.iscrowd:
        return Mark(category.name, "iscrowd", None)
    keypoints = np.reshape(annotation.keypoints or [], (-1, 3))
    if skeleton := len(keypoints) > 1:
        on_head = [n for n, name in enumerate(category.keypoints[: len(keypoints)]) if _ON_THE_HEAD.search(name)]
        if not on_head:
            return Mark(category.name, "skeleton, with no keypoint named head, face, nose, eye or ear", None)
        keypoints = keypoints[on_head]
    if len(labelled := keypoints[keypoints[:, 2] > 0]):
        return Mark(category.name, "annotation", (labelled[:, 0].mean(), labelled[:, 1].mean()))
    if annotation.bbox is None or len(annotation.bbox) != 4:
        raise ValueError("it has neither a labelled keypoint nor a box")
    left, top, width, height = annotation.bbox
    down = height / (16 if skeleton else 2)  # a skeleton's box covers the whole body, so the head is near its top
    return Mark(category.name, "annotation", (left + width / 2, top + down))


def _entries(file: Location) -> Iterator[Entry]:
    document = read_json(file, _Document)
    categories = {category.id: category for category in document.categories}
    marks: dict[int | str, list[Mark]] = {image.id: [] for image in document.images}
    if len(marks) < len(document.images):
        raise UserError(f"{file}: two images have the same id. Export it again.")
    for number, annotation in enumerate(document.annotations):
        category = categories.get(annotation.category_id) or _Category(name=str(annotation.category_id))
        try:
            if annotation.image_id not in marks:
                raise ValueError(f"no image has the id {annotation.image_id!r}")
            marks[annotation.image_id].append(_mark(annotation, category))
        except ValueError as error:
            raise UserError(f"{file}, at annotations.{number}: {error}.") from None
    for image in document.images:
        # Label Studio writes a path into its own storage, and exports the image under the same file name.
        moved = [PureWindowsPath(image.file_name).name] if image.file_name.startswith("..") else []
        yield Entry([image.file_name, *moved], frame_of(image.width, image.height), marks[image.id])


def _fits(content: bytes) -> bool:
    return all(key in content for key in (b'"images"', b'"annotations"', b'"file_name"'))


READER = Export(".json", _fits, _entries).reader("coco")
