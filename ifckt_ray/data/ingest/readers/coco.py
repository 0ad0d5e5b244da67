"""COCO JSON. Each annotation is one person, placed at the mean of the head keypoints, or else by the box.

Where the keypoints of a class are all heads, each of them is a person.
"""

import re
from collections.abc import Iterator
from typing import Annotated, Any

import numpy as np
from pydantic import AfterValidator, Field

from ifckt_ray.data.ingest.framing import frame_of
from ifckt_ray.data.ingest.readers.documents import Loose, read_json
from ifckt_ray.data.ingest.readers.exports import Export
from ifckt_ray.data.ingest.readers.keypoints import head_mark
from ifckt_ray.data.ingest.readers.marks import Entry, Mark
from ifckt_ray.utils import Location, UserError

_Id = Annotated[str, AfterValidator(lambda text: text.removesuffix(".0"))]
"""1, 1.0 and "1" are the same id."""


class _Image(Loose):
    id: _Id
    file_name: str
    width: float = 0
    height: float = 0


class _Annotation(Loose):
    image_id: _Id
    category_id: _Id = ""
    bbox: list[float] = Field(default_factory=list)
    keypoints: list[float] | list[list[float]] = Field(default_factory=list)
    segmentation: Any = None
    iscrowd: bool = False

    def rows(self) -> np.ndarray:
        """Return the keypoints as rows of (x, y, visibility)."""
        numbers = np.array(self.keypoints, float)
        if numbers.shape[-1] == 2:
            return np.pad(numbers.reshape(-1, 2), ((0, 0), (0, 1)), constant_values=2)
        if numbers.size % 3:
            raise ValueError("its keypoints are not triples of x, y and visibility")
        return numbers.reshape(-1, 3)


class _Category(Loose):
    id: _Id = ""
    name: str = ""
    supercategory: str = ""
    keypoints: list[str] = Field(default_factory=list)

    def lists_heads(self, annotation: _Annotation) -> bool:
        """Return whether it has several keypoints that are heads: they share one name, or are head_1, head_2, ..."""
        several = len(annotation.keypoints) > (3 if np.isscalar(next(iter(annotation.keypoints), 0)) else 1)
        numbered = (re.fullmatch(r"head[\W_]?\d*", name, re.IGNORECASE) for name in self.keypoints)
        return several and bool(self.keypoints) and (len(self.keypoints) == 1 or all(numbered))


class _Document(Loose):
    images: list[_Image]
    annotations: list[_Annotation] = Field(default_factory=list)
    categories: list[_Category] = Field(default_factory=list)


def _box(annotation: _Annotation, kind: str, number: int) -> Mark:
    left, top, width, height = annotation.bbox if len(annotation.bbox) == 4 else (0, 0, 0, 0)
    if width or height or ((left or top) and not annotation.keypoints):
        box = Mark.box(kind, (left + width / 2, top + height / 2), (width, height))
        return box._replace(is_outline=bool(annotation.segmentation))
    if isinstance(annotation.segmentation, list) and any(annotation.segmentation):
        return Mark.around(kind, np.hstack(annotation.segmentation))
    return Mark(kind, "box", None, fault=f"which has neither a labelled keypoint nor a box (annotations.{number})")


def _marks(annotation: _Annotation, category: _Category, number: int, of_many: bool) -> list[Mark]:
    rows = annotation.rows()
    if of_many:
        if (rows[:, 2] > 2).any():
            raise ValueError("its keypoints are not triples of x, y and visibility")
        return [Mark(category.name, "point", (x, y)) for x, y, visibility in rows if visibility > 0]
    if annotation.iscrowd:
        return [Mark(category.name, "iscrowd", None)]
    return [head_mark(_box(annotation, category.name, number), rows, category.keypoints)]


def _entries(file: Location) -> Iterator[Entry]:
    document = read_json(file, _Document)
    categories = {category.id: category for category in document.categories}
    marks: dict[str, list[Mark]] = {image.id: [] for image in document.images}
    if len(marks) < len(document.images):
        raise UserError(f"{file}: two images have the same id. Export it again.")
    categories = {one.category_id: _Category(name=one.category_id) for one in document.annotations} | categories
    of_many = {one.category_id for one in document.annotations if categories[one.category_id].lists_heads(one)}
    for number, annotation in enumerate(document.annotations):
        key = annotation.category_id
        try:
            if annotation.image_id not in marks:
                raise ValueError(f"no image has the id {annotation.image_id}")
            marks[annotation.image_id] += _marks(annotation, categories[key], number, key in of_many)
        except (TypeError, ValueError) as error:
            raise UserError(f"{file}, at annotations.{number}: {error}. Mend or remove it.") from None
    # Roboflow lists the project's name as a category above the others.
    above = {category.supercategory for category in document.categories if category.supercategory != category.name}
    offered = [category.name for category in document.categories if category.name not in above]
    for image in document.images:
        yield Entry([image.file_name], frame_of(image.width, image.height), marks[image.id], offered)


def _fits(text: str) -> bool:
    captions = '"caption"' in text and '"category_id"' not in text
    return not captions and all(key in text for key in ('"images"', '"annotations"', '"file_name"'))


READER = Export((".json",), _fits, _entries).reader("coco")
