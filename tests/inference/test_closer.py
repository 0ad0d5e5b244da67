"""A large frame of an unknown camera is not shrunk until its people vanish."""

import numpy as np
import pytest
from PIL import Image, ImageDraw
from scipy import ndimage

from ifckt_ray.inference.counter import Counter
from ifckt_ray.model.counting_spec import CountingSpec
from ifckt_ray.runs.appearance import Appearance, Look
from ifckt_ray.runs.scales import CameraScale


class ShortSighted:
    """An engine for which a white square is a person, if it has at least nine pixels."""

    resize, batch_size = None, 1

    def __init__(self, **spec):
        self.spec, self.widths = CountingSpec(max_size=128, **spec), []

    def density(self, pixels):
        self.widths.append(pixels.shape[1])
        density = np.zeros(np.ceil(np.divide(pixels.shape[:2], 8)).astype(int), np.float32)
        for rows, columns in ndimage.find_objects(ndimage.label(pixels[..., 0] > 127)[0]):
            density[rows.start // 8, columns.start // 8] += pixels[rows, columns, 0].size >= 9
        return density


def frame(person, size=(1024, 512)):
    """Three people on the left, and one on the right."""
    image = Image.new("RGB", size)
    for x in (64, 192, 320, 832):
        ImageDraw.Draw(image).rectangle((x, 64, x + person - 1, 64 + person - 1), "white")
    return image


def counted(image, **spec):
    engine, warnings = ShortSighted(**spec), []
    counter = Counter(engine, warnings.append)
    return counter.density(image), counter.count(image), engine.widths[: len(engine.widths) // 2], warnings


def test_it_is_counted_larger_while_that_finds_more_and_the_user_is_told_once():
    density, people, widths, warnings = counted(frame(16), closer_size=4096)
    assert people == pytest.approx(4) and widths == [128, 256, 512]
    assert density.shape == (8, 16) and density[:, :8].sum() == pytest.approx(3)
    assert len(warnings) == 1 and "1024 x 512" in warnings[0]


def test_people_who_are_large_enough_cost_one_more_look():
    assert counted(frame(32), closer_size=4096)[1:3] == (4, [128, 256])


def test_the_limit_holds():
    assert counted(frame(16), closer_size=200)[2] == [128, 200]


def test_a_model_of_an_earlier_release_or_with_a_users_limit_looks_once():
    assert counted(frame(16))[1:] == (0, [128], [])


def test_a_known_camera_and_a_frame_near_the_cap_are_counted_once_and_in_silence():
    known = CameraScale(name="gate", size=(1024, 512), appearance=Appearance.of([Look.of(frame(32))]), scale=1)
    assert counted(frame(32), closer_size=4096, cameras=[known])[1:] == (4, [128], [])
    assert counted(frame(8, (160, 80)), closer_size=4096)[2:] == ([128], [])
