"""``points.csv`` as people really save it."""

import unicodedata

import pytest
from PIL import Image

from ifckt_ray import UserError
from tests.helpers import ingested, picture, stored_points

CLEAN = "image,x,y\na.jpg,10.5,20\na.jpg,30,5.25\nb.jpg,,\n"


@pytest.fixture
def read(tmp_path):
    def points(text, images=("a.jpg", "b.jpg")):
        for name in images:
            picture(tmp_path / "raw" / name)
        (tmp_path / "raw/points.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
        return stored_points(ingested(tmp_path / "raw", tmp_path / "shards"))

    return points


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ", "),
        CLEAN.replace(",", ";").replace(".5", ",5").replace(".25", ",25"),
        CLEAN.replace("10.5", '"10,5"').replace("5.25", '"5,25"'),
        CLEAN.replace("image,x,y", '"Image","X","Y"'),
        CLEAN.replace("\n", "\n\n,,\n"),
        "Heads, camera 3\n\n" + CLEAN,
        "sep=;\n" + CLEAN.replace(",", ";"),
        'y,note,image,x\n20,"tall, hat",a.jpg,10.5\n,,b.jpg,\n5.25,,a.jpg,3e1',
        CLEAN.replace("a.jpg", ".\\A.JPG"),
        CLEAN.replace("a.jpg", "C:\\Users\\me\\a.jpg"),
    ],
)
def test_a_variant_gives_the_clean_files_result(read, text):
    assert read(text) == [[[10.5, 20], [30, 5.25]], []]


def test_odd_names_are_matched_and_kept_apart(read):
    names = ["=1+1 [a].JPG", "café.png", "one/x.jpg", "two/x.jpg"]
    written = [unicodedata.normalize("NFD", name).replace("/", "\\") for name in names]
    text = "image,x,y\n" + "".join(f"{name},{n + 2},5\n" for n, name in enumerate(written))
    assert read(text, names) == [[[n + 2, 5]] for n in range(4)]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (CLEAN + "\nc.jpg,1,2", r"points\.csv, line 6: there is no image 'c\.jpg'"),
        (CLEAN + "a.jpg,left,2", "line 5: x is 'left'"),
        (CLEAN + "a.jpg,nan,2", "line 5: x is 'nan'"),
        (CLEAN + "a.jpg,3,", "line 5: give both x and y"),
        (CLEAN + "a.jpg,3,5,4,5", "line 5: more cells than columns"),
        (CLEAN + 'a.jpg,"1,234",5', "thousands or a decimal"),
        ("a.jpg,1,2", "no header row"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        ("image,x,y\na.jpg,5,60\na.jpg,9,55", "x and y swapped"),
        ("image,x,y\na.jpg,500,600", "resized"),
        ("image,x,y\na.jpg,0.2,0.9\nb.jpg,0.5,0.1", "relative coordinates"),
    ],
)
def test_a_mistake_is_named(read, text, expected):
    with pytest.raises(UserError, match=expected):
        read(text)


def test_a_name_that_fits_two_images_is_refused(read):
    with pytest.raises(UserError, match=r"fits one/x\.jpg and two/x\.jpg"):
        read("image,x,y\nx.jpg,3,4", ["one/x.jpg", "two/x.jpg"])


def test_an_image_without_a_row_is_unlabelled_and_reported(read, capsys):
    assert len(read(CLEAN, ["a.jpg", "b.jpg", "c.jpg"])) == 2
    assert "1 of 3 train images have no label, such as c.jpg" in capsys.readouterr().err


def test_points_are_in_the_upright_photo(ifckt, tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    picture(size=(100, 20)).save(tmp_path / "phone.jpg", exif=exif)
    (tmp_path / "points.csv").write_text("image,x,y\nphone.jpg,10,90")
    assert ifckt("inspect", tmp_path, "--json").json()["splits"] == {"train": {"images": 1, "heads": 1, "outside": 0}}
