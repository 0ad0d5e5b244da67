"""Whatever points are written, in whatever layout or dialect, are the points that are read."""

import csv
import io
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ifckt_ray import UserError
from ifckt_ray.data.ingest import totals
from ifckt_ray.data.ingest.readers import READERS
from tests import layouts
from tests.helpers import ingested, picture, stored_points

head = st.tuples(st.floats(2, 63), st.floats(2, 47)).map(lambda point: [round(value, 2) for value in point])
heads = st.lists(head, max_size=7, unique_by=tuple)  # `test_listing` has the repeated ones
scenes = st.lists(heads, min_size=3, max_size=3).filter(any)


def assert_read(root, written):
    for read, points in zip(stored_points(ingested(root / "raw", root / "shards")), written, strict=True):
        np.testing.assert_allclose(read, points, atol=1e-4)


@pytest.mark.parametrize("layout", [name for name, reader in READERS.items() if reader.has_points and name != "images"])
@settings(max_examples=5)
@given(scenes)
def test_any_points_in_any_layout(tmp_path_factory, layout, written):
    root = tmp_path_factory.mktemp("layout")
    numbered = [("train", n, points) for n, points in enumerate(written, 1)] + layouts.NUMBERED[3:]
    with patch.object(layouts, "NUMBERED", numbered):
        layouts.WRITERS[layout](root / "raw")
    assert_read(root, written)


@given(
    scenes,
    st.sampled_from(",;\t|"),
    st.sampled_from(["\n", "\r\n"]),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.sampled_from(".,"),
    st.sampled_from([str.lower, str.upper, str.title]),
    st.permutations(["image", "x", "y", "note"]),
)
def test_any_points_in_any_dialect(tmp_path_factory, written, separator, line_end, quoting, mark, case, columns):
    root, text = tmp_path_factory.mktemp("dialect"), io.StringIO()
    writer = csv.DictWriter(text, columns, delimiter=separator, lineterminator=line_end, quoting=quoting)
    writer.writerow({name: case(name) for name in columns})
    for number, points in enumerate(written):
        picture(root / f"raw/{number} é.jpg")
        for x, y in [[f"{value:.2f}".replace(".", mark) for value in point] for point in points] or [("", "")]:
            writer.writerow({"image": f"{number} é.jpg", "x": x, "y": y, "note": "hat; tall, 6' 2\""})
    (root / "raw/points.csv").write_bytes(text.getvalue().encode())
    assert_read(root, written)


def test_an_image_with_too_many_points_is_refused(tmp_path, monkeypatch):
    layouts.write_points_csv(tmp_path / "raw")
    monkeypatch.setattr(totals, "MAX_POINTS", 4)
    with pytest.raises(UserError, match=r"1\.jpg: over the limit of 4 points"):
        ingested(tmp_path / "raw", tmp_path / "shards")
