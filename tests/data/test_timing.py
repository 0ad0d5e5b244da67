"""Videos with frames that a decoder drops without an error: the others keep their times, and the gap is named."""

import io
from fractions import Fraction
from functools import cache

import av
import numpy as np
import pytest

from tests.data.test_footage import read
from tests.helpers import picture


@cache
def whole(codec, b_frames):
    """Return twelve seconds at five frames each, with a key frame every four seconds."""
    content, keys = io.BytesIO(), f"keyint=20:min-keyint=20:scenecut=0:bframes={b_frames}:repeat-headers=1:open-gop=0"
    options = {"x265-params": f"{keys}:log-level=none:pools=none"} if codec == "hevc" else {"x264-params": keys}
    with av.open(content, "w", "mpegts") as output:
        track = output.add_stream(codec, rate=5, width=64, height=48, options=options)
        for n in range(60):
            frame = av.VideoFrame.from_image(picture(seed=n // 5))
            frame.pts, frame.time_base = 50 + n, Fraction(1, 5)
            output.mux(track.encode(frame))
        output.mux(track.encode())
    return content.getvalue()


def without(lost, container, codec, b_frames=0, sound=False, shift=0):
    """Return that video without some of its packets, and `shift` seconds earlier."""
    content = io.BytesIO()
    with av.open(io.BytesIO(whole(codec, b_frames))) as source, av.open(content, "w", container) as output:
        track = output.add_stream_from_template(source.streams[0])
        if sound:
            audio = output.add_stream("mp2", rate=16000, layout="mono")
            silence = av.AudioFrame.from_ndarray(np.zeros((1, 12 * 16000), np.int16), "s16", "mono")
            silence.sample_rate, silence.pts = 16000, 10 * 16000
            output.mux(audio.encode(silence) + audio.encode())
        for number, packet in enumerate(source.demux()):
            if packet.size and number not in lost:
                packet.pts, packet.dts, packet.stream = packet.pts - 90_000 * shift, packet.dts - 90_000 * shift, track
                output.mux(packet)
    return content.getvalue()


def shown(shot):
    """Return the second of the whole video that a shot shows."""
    return min(range(12), key=lambda n: np.abs(np.asarray(shot.image, int) - np.asarray(picture(seed=n))).mean())


@pytest.mark.parametrize("b_frames", [0, 2])
@pytest.mark.parametrize(
    ("container", "codec"),
    [("mpegts", "hevc"), ("mpegts", "h264"), ("matroska", "hevc"), ("hevc", "hevc"), ("h264", "h264")],
)
def test_a_video_that_starts_between_key_frames_keeps_its_times(tmp_path, container, codec, b_frames):
    name = f"ch01_20240506081501.{container}"
    taken, warnings = read(tmp_path, name, without(range(5), container, codec, b_frames))
    assert [shot.seconds for shot in taken[:8]] == pytest.approx(range(3, 11), abs=0.11 * b_frames)
    assert taken[0].time.second == 1 + int(taken[0].seconds) and shown(taken[0]) == 4
    assert "no picture from 0 to 3 seconds" in warnings


def test_sound_before_the_first_key_frame_is_part_of_the_video(tmp_path):
    taken, warnings = read(tmp_path, "a.ts", without(range(20), "mpegts", "h264", sound=True))
    assert [int(shot.seconds) for shot in taken] == list(map(shown, taken)) == list(range(4, 12))
    assert "no picture from 0 to 4 seconds" in warnings


def test_frames_that_an_editor_cut_off_are_no_gap(tmp_path):
    taken, warnings = read(tmp_path, "a.mp4", without((), "mp4", "h264", shift=12))
    assert [(shot.seconds, shown(shot)) for shot in taken] == [(n, n + 2) for n in range(10)] and not warnings


@pytest.mark.parametrize("container", ["mp4", "mpegts", "hevc"])
def test_every_stretch_after_a_lost_h265_frame_is_named(tmp_path, container):
    taken, warnings = read(tmp_path, f"a.{container}", without({6, 46}, container, "hevc"))
    assert [round(shot.seconds) for shot in taken] == pytest.approx(list(map(shown, taken)), abs=0.5)
    assert {2, 3, 10, 11}.isdisjoint(map(shown, taken))
    assert "no picture from 1 to 4, from 9 to 12 seconds" in warnings


def test_a_lost_group_of_pictures_is_named(tmp_path):
    taken, warnings = read(tmp_path, "a.mkv", without(range(20, 40), "matroska", "h264"))
    assert [shot.seconds for shot in taken] == [0, 1, 2, 3, 8, 9, 10, 11] and "from 4 to 8 seconds" in warnings


@pytest.mark.parametrize("codec", ["h264", "hevc"])
def test_a_program_stream_that_stamps_few_frames_keeps_its_rate(tmp_path, codec):
    taken, warnings = read(tmp_path, "a.mpg", without((), "mpeg", codec, shift=10))
    assert [(shot.seconds, shown(shot)) for shot in taken] == [(n, n) for n in range(12)] and not warnings


def test_a_joined_part_that_starts_between_key_frames_keeps_its_times(tmp_path):
    taken, warnings = read(tmp_path, "a.ts", without((), "mpegts", "hevc") + without(range(5), "mpegts", "hevc"))
    assert [shot.seconds for shot in taken] == [*range(12), *range(15, 23)] and "from 12 to 15" in warnings
