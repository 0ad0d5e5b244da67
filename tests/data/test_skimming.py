"""Skipping frames that are not counted changes neither the counted ones, nor their times, nor the warnings."""

import io
from fractions import Fraction
from functools import cache
from types import SimpleNamespace

import av
import numpy as np
import pytest

from ifckt_ray.data import connection, skimming, stream
from ifckt_ray.data.decoding import Decoder
from ifckt_ray.data.nal import Role, Roles
from ifckt_ray.data.video import shots
from ifckt_ray.utils import Location
from tests.helpers import picture

RATE, FRAMES = 10, 120


def scene(number):
    return np.roll(picture(seed=number // 30), number, 1)


@cache
def encoded(codec, b_frames, more=""):
    """Return twelve seconds of a moving scene, with a key frame every two seconds."""
    content, keys = io.BytesIO(), f"keyint=20:min-keyint=20:scenecut=0:bframes={b_frames}:b-adapt=0:open-gop=0{more}"
    # How FFmpeg patches up a frame without its key frame depends on the exact bytes, so those must not vary.
    repeatable = {"x264-params": f"{keys}:cpu-independent=1:threads=1"}
    options = {"x265-params": f"{keys}:log-level=none:pools=none"} if codec == "hevc" else repeatable
    with av.open(content, "w", "mpegts") as output:
        track = output.add_stream(codec, rate=RATE, width=64, height=48, options=options)
        for number in range(FRAMES):
            frame = av.VideoFrame.from_ndarray(scene(number), "rgb24")
            frame.pts, frame.time_base = 50 + number, Fraction(1, RATE)
            output.mux(track.encode(frame))
        output.mux(track.encode())
    return content.getvalue()


def remuxed(content, container, lost=()):
    target = io.BytesIO()
    with av.open(io.BytesIO(content)) as source, av.open(target, "w", container) as output:
        track = output.add_stream_from_template(source.streams[0])
        for number, packet in enumerate(source.demux()):
            if packet.size and number not in lost:
                packet.stream = track
                output.mux(packet)
    return target.getvalue()


@pytest.fixture
def decoded(monkeypatch):
    """The packets that were given to a codec."""
    packets, decode = [], Decoder.decode
    monkeypatch.setattr(Decoder, "decode", lambda self, one: packets.extend(filter(None, [one])) or decode(self, one))
    return packets


@pytest.fixture
def compared(tmp_path, decoded, monkeypatch):
    """Check that a video reads the same with and without skipping. Return its warnings, and the packets decoded."""

    def read(fps):
        decoded.clear()
        warnings = []
        taken = shots(Location.of(tmp_path / "a.bin"), fps, warnings.append)
        return [(shot.seconds, shot.image.tobytes()) for shot in taken], warnings

    def compare(content, fps=1):
        (tmp_path / "a.bin").write_bytes(content)
        with monkeypatch.context() as patch:
            patch.setattr(skimming, "MAX_WAITING", 0)
            expected = read(fps)
        assert read(fps) == expected and expected[0]
        return " ".join(expected[1]), len(decoded)

    return compare


@pytest.mark.parametrize("container", ["mp4", "matroska", "mpegts", "flv"])
@pytest.mark.parametrize(("codec", "b_frames"), [("h264", 0), ("h264", 3), ("hevc", 0), ("hevc", 3)])
def test_the_counted_frames_are_the_same_and_fewer_are_decoded(compared, container, codec, b_frames):
    content = remuxed(encoded(codec, b_frames), container)
    (warnings, at_one), (_, at_a_quarter), (_, at_all) = (compared(content, fps) for fps in (1, 0.25, RATE))
    assert not warnings and at_a_quarter < at_one < at_all == FRAMES
    compared(content, 0.7)


def test_only_the_frames_between_a_key_frame_and_a_counted_one_are_decoded(compared):
    assert compared(encoded("h264", 0))[1] == 5 * 11 + 20  # the last packets are decoded, as a cut would show there


def test_frames_that_none_refers_to_are_skipped_without_key_frames(compared):
    assert compared(encoded("h264", 3, ":keyint=999"), 0.5)[1] < 0.75 * FRAMES


@pytest.mark.parametrize(
    ("codec", "more"),
    [
        ("h264", ":open-gop=1"),
        ("h264", ":intra-refresh=1"),
        ("h264", ":slices=2"),
        ("h264", ":interlaced=1"),
        ("hevc", ":open-gop=1"),
        ("hevc", ":temporal-layers=3"),
    ],
)
def test_other_structures_of_a_video_keep_their_frames(compared, codec, more):
    for fps in (1, 0.3):
        compared(encoded(codec, 3, more), fps)


@pytest.mark.parametrize("container", ["mp4", "mpegts"])
@pytest.mark.parametrize(("codec", "b_frames"), [("h264", 0), ("h264", 3), ("hevc", 0), ("hevc", 3)])
def test_lost_packets_give_the_same_frames_and_warnings(compared, container, codec, b_frames):
    losses = [range(3), [25], [30], [35], [40], range(32, 55), [39, 70, 113]]
    warnings = [compared(remuxed(encoded(codec, b_frames), container, lost))[0] for lost in losses]
    assert "no picture" in warnings[0] and "no picture" in warnings[5]


@pytest.mark.parametrize("b_frames", [0, 3])
def test_joined_videos_keep_their_times(compared, b_frames):
    first = remuxed(encoded("h264", b_frames), "mpegts", range(78, FRAMES))
    assert compared(first + remuxed(encoded("h264", b_frames), "mpegts", range(60)) + first)[1] < 78 + 60 + 78


def test_a_broken_packet_that_would_be_skipped_is_still_named(compared):
    content = remuxed(encoded("h264", 0), "mp4")
    with av.open(io.BytesIO(content)) as opened:
        packet = bytes(list(opened.demux())[35])
    assert "1 damaged frame" in compared(content.replace(packet, b"\xff" * len(packet)))[0]


def test_a_packet_with_new_settings_or_a_cut_unit_is_never_skipped():
    plain, with_lengths = Roles("h264", None), Roles("h264", b"\1\x64")
    assert plain.of(b"\0\0\0\1\x09\xf0\0\0\1\x01a") is with_lengths.of(b"\0\0\0\2\x01a") is Role.DISPOSABLE
    assert plain.of(b"\0\0\1\x67a\0\0\1\x68a\0\0\1\x65a") is Role.RESTART
    assert plain.of(b"\0\0\1\x68a\0\0\1\x41a") is with_lengths.of(b"\0\0\0\3\x41a") is Role.UNKNOWN
    assert Roles("mpeg4", None).of(b"\0\0\1\x01a") is Role.UNKNOWN


@pytest.mark.parametrize(("codec", "b_frames"), [("h264", 0), ("h264", 3), ("hevc", 3)])
@pytest.mark.parametrize("period", [40, 45, 60])
def test_a_live_camera_is_decoded_only_for_a_frame_that_is_due_and_that_frame_is_recent(
    decoded, monkeypatch, codec, b_frames, period
):
    monkeypatch.setattr(connection._Pace, "admits", lambda pace, packet: True)
    with av.open(io.BytesIO(encoded(codec, b_frames))) as container:
        every = [frame.to_image().tobytes() for frame in container.decode()]
    with av.open(io.BytesIO(encoded(codec, b_frames))) as container:
        camera, taken, state = stream.Stream("rtsp://a", "rtsp://a", "a"), [], SimpleNamespace(number=0, due=0)
        for found in connection.Connection(container, camera, []).pictures(lambda: state.number >= state.due):
            if found:
                taken.append((state.number, every.index(found.image.tobytes())))
                state.due += period
            state.number += 1
    assert len(taken) == np.ceil(FRAMES / period) and len(decoded) < FRAMES / 3
    for place, (arrived, shown) in enumerate(taken):
        assert abs(shown - place * period) <= 2 * b_frames and arrived - place * period <= b_frames
