"""Images of many bits or many pages: the right count, or a message that names the cause."""

import io
import struct
import zlib

import numpy as np
import pytest
from PIL import Image

from ifckt_ray import UserError, load_counter
from ifckt_ray.data.images import as_ingested, decode
from tests.helpers import picture

GREY = np.asarray(picture().convert("L"))


@pytest.fixture(scope="module")
def counter(finished):
    return load_counter(finished.output)


def scaled(white, dtype):
    values = GREY * (white / 255)
    return (values if np.dtype(dtype).kind == "f" else values.round()).astype(dtype)


@pytest.mark.parametrize(
    ("white", "dtype", "suffix"),
    [(white, "float32", "tif") for white in (1, 255, 65535)]
    + [
        (white, dtype, suffix)
        for white in (255, 4095, 65535)
        for dtype, suffix in (("int32", "tif"), ("uint16", "png"))
    ],
)
def test_a_file_and_its_array_count_as_the_8_bit_picture(counter, tmp_path, white, dtype, suffix):
    pixels, file = scaled(white, dtype), tmp_path / f"a.{suffix}"
    Image.fromarray(pixels).save(file)
    forms = [file, pixels, Image.open(file), np.dstack([pixels] * 3)]
    assert [counter.count(form) for form in forms] == [counter.count(GREY)] * 4


def test_a_dark_picture_stretched_to_16_bits_stays_dark(counter):
    assert counter.count((GREY // 20).astype(np.uint16) * 257) == counter.count(GREY // 20)


@pytest.mark.parametrize(
    "pixels",
    [
        scaled(1023, "uint16"),
        np.where(np.arange(GREY.size).reshape(GREY.shape), scaled(4095, "uint16"), 65535),
        scaled(16383, "uint16"),
        scaled(2**31 - 1, "int32"),
        scaled(1.5, "float32"),
        scaled(1, "float32") - 0.5,
        np.where(GREY > 99, np.nan, scaled(1, "float32")),
    ],
    ids=["10 bits", "a stuck pixel", "14 bits", "31 bits", "over 1", "negative", "not a number"],
)
def test_an_unknown_white_is_named(counter, tmp_path, pixels):
    Image.fromarray(pixels).save(tmp_path / "a.tif")
    for form in (tmp_path / "a.tif", pixels):
        with pytest.raises(UserError, match=r"pixels run from .* Convert it to 8 bits"):
            counter.count(form)


def colour_png(pixels):
    """Pillow cannot write 16 bits a colour."""

    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    rows = b"".join(b"\0" + row.astype(">u2").tobytes() for row in np.dstack([pixels] * 3))
    header = chunk(b"IHDR", struct.pack(">IIBBBBB", *pixels.shape[::-1], 16, 2, 0, 0, 0))
    return b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", zlib.compress(rows)) + chunk(b"IEND", b"")


def test_colour_of_16_bits_is_read_and_of_12_is_named():
    assert (np.asarray(decode(colour_png(scaled(65535, "uint16")), "a.png"))[..., 0] == GREY).all()
    with pytest.raises(UserError, match=r"a\.png: .*12-bit"):
        decode(colour_png(scaled(4095, "uint16")), "a.png")


def pages(kind, second):
    content = io.BytesIO()
    picture().save(content, kind, save_all=True, append_images=[second])
    return content.getvalue()


@pytest.mark.parametrize("kind", ["TIFF", "GIF", "PNG", "WEBP"])
def test_further_pages_are_named(kind):
    with pytest.raises(UserError, match="a: it holds 2 pages or frames"):
        decode(pages(kind, picture(seed=1)), "a")


def test_a_thumbnail_or_a_phones_second_picture_is_no_page():
    assert decode(pages("MPO", picture(size=(8, 6))), "a").size == (64, 48)
    thumbnail = picture(size=(8, 6))
    thumbnail.encoderinfo = {"tiffinfo": {254: 1}}
    assert decode(pages("TIFF", thumbnail), "a").tobytes() == picture().tobytes()


def test_a_shard_still_opens_such_files_as_it_once_took_them():
    assert decode(pages("TIFF", picture(seed=1)), "a", as_ingested).tobytes() == picture().tobytes()
    content = io.BytesIO()
    Image.fromarray(scaled(16383, "uint16")).save(content, "PNG")
    assert np.asarray(decode(content.getvalue(), "a", as_ingested))[..., 0] == pytest.approx(GREY / 4, abs=0.6)
