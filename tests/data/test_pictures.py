"""The quick ways to a small picture agree with shrinking the whole one."""

from fractions import Fraction

import av
import numpy as np
import pytest
from av.video.reformatter import ColorRange
from PIL import Image

from ifckt_ray.data.picture import Still
from ifckt_ray.data.video import shots
from ifckt_ray.runs.appearance import Appearance
from ifckt_ray.utils import Location

COLOURS = np.random.default_rng(0).integers(30, 226, (6, 8, 3), np.uint8)
SCENE = Image.fromarray(COLOURS).resize((320, 240), Image.Resampling.BILINEAR)


def filmed(file, rotation=0, shape=1, matrix="ITU601", levels=ColorRange.MPEG):
    with av.open(str(file), "w") as output:
        track = output.add_stream("h264", rate=1, width=320 // shape, height=240, options={"qp": "1"})
        frame = av.VideoFrame.from_image(SCENE).reformat(
            track.width, format="yuv420p", dst_colorspace=matrix, dst_color_range=levels
        )
        codec = track.codec_context
        codec.sample_aspect_ratio, codec.colorspace, codec.color_range = Fraction(shape), frame.colorspace, levels
        track.set_display_rotation(rotation)
        output.mux(track.encode(frame) + track.encode())
    return next(shots(Location.of(file), 1, pytest.fail)).picture


def error(pixels, image):
    return np.abs(pixels - np.asarray(image.resize(pixels.shape[1::-1], Image.Resampling.BILINEAR), float)).mean()


@pytest.mark.parametrize(
    "kind",
    [{}, {"matrix": "ITU709"}, {"levels": ColorRange.JPEG}, {"shape": 2}]
    + [{"rotation": angle, "shape": 2} for angle in (90, -90, 180)]
    + [{"rotation": 45}],
    ids=str,
)
def test_a_videos_small_picture_has_its_colours_its_shape_and_is_upright(tmp_path, kind):
    picture, shown = filmed(tmp_path / "a.mp4", **kind), SCENE.rotate(kind.get("rotation", 0), expand=True)
    assert picture.size == picture.image.size == shown.size
    assert picture.pixels((104, 72)).shape == (72, 104, 3) and error(picture.pixels((104, 72)), shown) < 3.5
    known = Appearance.of([Still(shown).look()])
    assert known.similarity(picture.look().view) > 0.7 and known.has_style(picture.look())


@pytest.mark.parametrize("size", [(320, 240), (200, 152), (160, 120), (56, 40), (1, 1), (400, 304), (328, 232)])
def test_an_image_is_resized_to_any_size(size):
    pixels = Still(SCENE).pixels(size)
    assert pixels.shape == (*size[::-1], 3) and error(pixels, SCENE) < (1.5 if size > (1, 1) else 6)


@pytest.mark.parametrize("size", [(200, 152), (56, 40)])
def test_shrinking_averages_the_noise_out(size):
    noise = np.random.default_rng(0).integers(0, 256, (240, 320, 3), np.uint8)
    assert Still(Image.fromarray(noise)).pixels(size).std() < 1.2 * noise.std() * size[0] / 320
