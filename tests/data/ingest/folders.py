"""Small labelled folders, and what reading one gives."""

from typing import NamedTuple

ONE, TWO = [[10, 8], [30, 20], [56, 30]], [[20, 28], [40, 12]]
HEADS = [ONE, TWO]


class Found(NamedTuple):
    format: str
    splits: dict[str, list]
    """Each image's points, or its count, or None."""
    warnings: list[str]

    @property
    def heads(self):
        return [label for labels in self.splits.values() for label in labels]

    def says(self, *texts):
        return all(any(text in warning for warning in self.warnings) for text in texts)


def yolo(points, kind=0, size=(4, 4)):
    return "".join(f"{kind} {x / 64} {y / 48} {size[0] / 64} {size[1] / 48}\n" for x, y in points)


def coco(images, categories=("head",), size=(64, 48)):
    """`images` gives each name its annotations. A point stands for a small box of the first category."""
    listed = [{"id": n, "file_name": name, "width": size[0], "height": size[1]} for n, name in enumerate(images)]
    annotations = [
        {"image_id": n, "category_id": 1} | (one if isinstance(one, dict) else {"bbox": [one[0] - 2, one[1] - 2, 4, 4]})
        for n, own in enumerate(images.values())
        for one in own
    ]
    kinds = [{"id": n} | (one if isinstance(one, dict) else {"name": one}) for n, one in enumerate(categories, 1)]
    return {"images": listed, "annotations": annotations, "categories": kinds}
