"""``counts.csv``. It shares its dialects and its names with ``points.csv``, whose tests cover them."""

import pytest

from ifckt_ray import UserError
from tests.helpers import ingested, picture, stored_counts

CLEAN = "image,count\na.jpg,1200\nb.jpg,0\n"


@pytest.fixture
def read(tmp_path):
    def counts(text):
        for name in "abc":
            picture(tmp_path / f"raw/{name}.jpg")
        (tmp_path / "raw/counts.csv").write_bytes(text.encode())
        return stored_counts(ingested(tmp_path / "raw", tmp_path / "shards"))

    return counts


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeffGate 3\r\n" + CLEAN.replace(",", ";").title().replace("\n", "\r\n"),
        CLEAN.replace("0\n", "0.0\n"),
        CLEAN + "c.jpg,\n",
        CLEAN + "a.jpg,1200\n",
    ],
)
def test_a_variant_gives_the_clean_files_result(read, text):
    assert read(text) == [1200, 0]


@pytest.mark.parametrize(
    ("row", "expected"),
    [
        ("c.jpg,-1", "line 4: count is -1"),
        ("c.jpg,1.234", "line 4: count is 1.234"),
        ("c.jpg,1e12", "line 4: count is 1e12"),
        ('c.jpg,"1,000"', "line 4: 1,000 may be thousands"),
        ("c.jpg,many", "line 4: count is 'many'"),
        ("a.jpg,7", "line 4: an earlier row"),
    ],
)
def test_a_mistake_is_named(read, row, expected):
    with pytest.raises(UserError, match=expected):
        read(CLEAN + row)


def test_counts_cannot_train_a_source(read, adapt, tmp_path):
    read(CLEAN)
    for source in ("raw", "shards"):
        with pytest.raises(UserError, match=r"source: .* has counts but no points"):
            adapt({"source": tmp_path / source})
