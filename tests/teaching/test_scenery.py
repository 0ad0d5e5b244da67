"""Time as a teacher, on a made-up hall whose seats, audience and clock the test controls."""

from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

from ifckt_ray.teaching.scenery import Scenery
from ifckt_ray.teaching.teacher import CameraFrames

SIDE, HOUR, NOON = 384, 3600, 1.7e9
SEATS, WALKER = np.s_[:192, :], np.s_[264:360, 24:120]


def texture(seed):
    coarse = np.random.default_rng(seed).integers(40, 200, (SIDE // 6, SIDE // 6), np.uint8)
    return np.array(Image.fromarray(coarse).resize((SIDE, SIDE), Image.Resampling.BICUBIC), float)


def frame(number, audience=None, light=1.0, view=0):
    """Someone else stands at `WALKER` in every frame. An `audience` covers the seats, and does not move."""
    pixels = texture(view)
    pixels[WALKER] = texture(1000 + number)[WALKER]
    if audience:
        pixels[SEATS] = texture(audience)[SEATS]
    noisy = np.linspace(light, 1, SIDE) * pixels + np.random.default_rng(number).normal(0, 2, pixels.shape)
    return Image.fromarray(noisy.clip(0, 255).astype(np.uint8)).convert("RGB")


class Footage(SimpleNamespace):
    def __len__(self):
        return len(self.images)

    def image(self, index):
        return self.images[index]

    def time(self, index):
        return self.times and self.times[index]

    def name(self, index):
        return f"{self.files[index]}.mp4#t={index}"


def look(images, at, times=None, files=None):
    footage = Footage(images=images, times=times, files=files or ["a"] * len(images))
    return Scenery().look(CameraFrames(footage, 1, 1024), at)


def seats(shares):
    return shares[:7].mean()


def walker(shares):
    return shares[12:14, 2:4].mean()


DAY = [frame(number, audience=7 if 4 <= number < 8 else None, light=1 - number / 24) for number in range(16)]
"""A lecture fills a quarter of the footage, and the light fades on the side of the windows."""


def test_empty_seats_are_scenery_in_any_light_and_nobody_else_is():
    times = [NOON + number * HOUR / 2 for number in range(16)]
    empty, full = look(DAY, 15, times), look(DAY, 5, times)
    assert seats(empty.same_for_hours) > 0.95 and walker(empty.same_for_hours) < 0.05
    assert seats(full.same_for_hours) < 0.05
    assert seats(full.same_for_minutes) > 0.95  # no real audience is this still; the detector vouches for one that is


def test_undated_frames_are_dated_by_their_light_and_never_overrule_the_detector():
    empty, full = look(DAY, 15), look(DAY, 5)
    assert seats(empty.same_for_minutes) > 0.95 and seats(full.same_for_minutes) < 0.05
    assert empty.same_for_hours is None


def test_a_change_of_exposure_is_no_sign_of_time():
    clip = [frame(number, audience=7).point(lambda level, n=number: level * (1 - n / 40)) for number in range(16)]
    assert look(clip, 15).same_for_minutes is None


@pytest.mark.parametrize("times", [None, [number / 2 for number in range(16)]], ids=["undated", "a video"])
def test_a_clip_of_seconds_calls_no_audience_scenery(times):
    seen = look([frame(number, audience=7) for number in range(16)], 3, times)
    assert seen.same_for_hours is None and seen.same_for_minutes is None
    assert seats(seen.same_throughout) > 0.95 and walker(seen.same_throughout) < 0.05


def test_a_dated_clip_is_not_hours_away_from_one_that_counts_from_zero():
    images, files = [frame(number, audience=7) for number in range(16)], ["a"] * 8 + ["b"] * 8
    assert look(images, 3, [*range(8), *(NOON + second for second in range(8))], files).same_for_hours is None


def test_unrelated_photos_are_left_alone():
    photos = [frame(number, view=number) for number in range(12)]
    assert all(part is None for part in look(photos, 3, [NOON + number * HOUR for number in range(12)]))


def test_one_folder_may_hold_several_views():
    images = [frame(number, view=number % 3) for number in range(18)]
    assert seats(look(images, 4, [NOON + number * HOUR for number in range(18)]).same_for_hours) > 0.95


@pytest.mark.parametrize("size", [(1, 1), (17, 400)])
def test_blank_and_tiny_frames_tell_nothing(size):
    assert all(part is None for part in look([Image.new("RGB", size)] * 6, 0))
