import json
from itertools import count

import pytest

from ifckt_ray import UserError
from ifckt_ray.data.ingest.raw import RawData
from ifckt_ray.utils import Location
from tests.data.ingest.folders import Found
from tests.helpers import picture


@pytest.fixture
def write(tmp_path):
    """Write a new folder of images and files. A file is given as text, a JSON document, or a function that saves it."""
    numbers = count()

    def folder(images, files):
        root = tmp_path / f"raw{next(numbers)}"
        for name in images:
            picture(root / name)
        for name, content in files.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            if callable(content):
                content(root / name)
            else:
                (root / name).write_bytes((content if isinstance(content, str) else json.dumps(content)).encode())
        return root

    return folder


@pytest.fixture
def read(write, caplog):
    def found(images, files, **options):
        splits = {}

        def note(split, samples):
            splits[split] = [one.count if one.points is None else one.points.round(4).tolist() for one in samples]
            return []

        caplog.clear()
        manifest = RawData.open(Location.of(write(images, files)), options=options).read(note)
        return Found(manifest.format, splits, [one.message for one in caplog.records if one.levelname == "WARNING"])

    return found


@pytest.fixture
def refused(read):
    def check(expected, images, files, **options):
        with pytest.raises(UserError, match=expected):
            read(images, files, **options)

    return check
