"""What cameras, recorders and phones save."""

import io
import socket
import struct
from datetime import datetime
from fractions import Fraction

import av
import numpy as np
import pytest
from PIL import Image

from ifckt_ray import UserError, load_counter
from ifckt_ray.data.clock import iso, time_of_photo
from ifckt_ray.data.dated import time_in_path
from ifckt_ray.data.drawing import encoded
from ifckt_ray.data.images import decode
from ifckt_ray.data.media import kind_of
from ifckt_ray.data.video import shots
from ifckt_ray.utils import Location
from tests.helpers import picture

SIX = [0, 1, 2, 3, 4, 5]


def video(container, codec="h264", seconds=6, start=0, size=(64, 48), shape=1, sound=0, tracks=1, tags=(), **options):
    """Return the bytes of a video at five frames a second. `sound` is the length of its sound track."""
    content = io.BytesIO()
    with av.open(content, "w", container, options) as output:
        output.metadata.update(tags)
        pictures = [output.add_stream(codec, rate=5, width=size[0], height=size[1]) for _ in range(tracks)]
        audio = output.add_stream("aac", rate=8000, layout="mono") if sound else None
        for track in pictures:
            track.pix_fmt = "yuvj420p" if codec == "mjpeg" else "yuv420p"
            track.codec_context.sample_aspect_ratio = Fraction(shape)
            track.options = {"x265-params": "log-level=none:pools=none"} if codec == "hevc" else {}
        for n in range(5 * seconds):
            frame = av.VideoFrame.from_image(picture(size=size, seed=n))
            frame.pts, frame.time_base = 5 * start + n, Fraction(1, 5)
            output.mux([packet for track in pictures for packet in track.encode(frame)])
        output.mux([packet for track in pictures for packet in track.encode()])
        if audio:
            silence = av.AudioFrame.from_ndarray(np.zeros((1, 8000 * sound), np.float32), "fltp", "mono")
            silence.sample_rate, silence.pts = 8000, 0
            output.mux(audio.encode(silence) + audio.encode())
    return content.getvalue()


def dav():
    """Return six seconds of H.264 in Dahua's container, from 2024-05-06 08:15:00."""
    codec, parts = av.CodecContext.create("h264", "w"), []
    codec.width, codec.height, codec.pix_fmt, codec.time_base = 64, 48, "yuv420p", Fraction(1, 5)
    codec.options = {"tune": "zerolatency"}
    for n in range(30):
        frame = av.VideoFrame.from_image(picture(seed=n))
        frame.pts = n
        (packet,) = codec.encode(frame)
        details, length = bytes([0x80, 0, 8, 6, 0x81, 0, 8, 5]), 24 + 8 + packet.size + 8
        date = 24 << 26 | 5 << 22 | 6 << 17 | 8 << 12 | 15 << 6 | n // 5
        head = struct.pack("<4sB3xIIIHBx", b"DHAV", 0xFD if packet.is_keyframe else 0xFC, n, length, date, 200 * n, 8)
        parts += [head, details, bytes(packet), struct.pack("<4sI", b"dhav", length)]
    return b"".join(parts)


def one_bad_frame():
    content = video("avi", "mjpeg")
    with av.open(io.BytesIO(content)) as opened:
        packet = bytes(list(opened.demux())[10])
    return content.replace(packet, bytes(len(packet)))


def claiming_an_hour(container):
    content = video(container)
    if container == "matroska":
        return content.replace(struct.pack(">d", 6000), struct.pack(">d", 3_600_000))
    header = content.index(b"mvhd") + 20
    return content[:header] + struct.pack(">I", 3_600_000) + content[header + 4 :]


def remuxed(content, target, container, flags, last_frame=1):
    """Copy a video's packets into `target`. The last one lasts `last_frame` times as long."""
    with av.open(io.BytesIO(content)) as source, av.open(target, "w", container, {"movflags": flags}) as output:
        track = output.add_stream_from_template(source.streams[0])
        packets = [packet for packet in source.demux() if packet.size]
        packets[-1].duration *= last_frame
        for packet in packets:
            packet.stream = track
            output.mux(packet)
    return target


def last_frame_lasting_an_hour():
    return remuxed(video("mp4", "mpeg4"), io.BytesIO(), "mp4", "frag_keyframe+empty_moov", 5 * 3600).getvalue()


WHOLE = {
    "late-start.mkv": lambda: video("matroska", start=95),
    "late-start.mp4": lambda: video("mp4", start=95),
    "late-start.ts": lambda: video("mpegts", start=95),
    "late-start.flv": lambda: video("flv", start=95),
    "longer-sound.mkv": lambda: video("matroska", sound=10),
    "longer-sound.flv": lambda: video("flv", sound=10),
    "longer-sound.mp4": lambda: video("mp4", sound=10),
    "long-last-frame.mp4": last_frame_lasting_an_hour,
    "raw.h264": lambda: video("h264"),
    "raw.265": lambda: video("hevc", "hevc"),
    "raw-h264.mp4": lambda: video("h264"),
    "recorder.dav": dav,
    "recorder.001": dav,
    "no-suffix": lambda: video("mp4"),
    "rare.nut": lambda: video("nut"),
}


def read(folder, name, content):
    (folder / name).write_bytes(content)
    warnings = []
    return list(shots(Location.of(folder / name), 1, warnings.append)), " ".join(warnings)


@pytest.mark.parametrize("name", WHOLE)
def test_a_whole_video_is_read_without_a_word(tmp_path, name):
    taken, warnings = read(tmp_path, name, WHOLE[name]())
    assert [shot.seconds for shot in taken] == SIX and not warnings and kind_of(Location.of(tmp_path / name)) == "video"
    assert np.abs(np.asarray(taken[3].image, int) - np.asarray(picture(seed=15))).mean() < 20


def test_every_command_reads_all_of_them(ifckt, finished, tmp_path):
    picture(tmp_path / "in/phone.HEIC")
    (tmp_path / "in/snapshot.cgi").write_bytes(encoded(picture(seed=1)))
    names = ["recorder.dav", "no-suffix", "raw.h264", "late-start.mkv"]
    for name, content in {"bad.avi": one_bad_frame(), **{name: WHOLE[name]() for name in names}}.items():
        (tmp_path / "in" / name).write_bytes(content)
    for command in (["inspect", tmp_path / "in"], ["ingest", tmp_path / "in", tmp_path / "shards"]):
        outcome = ifckt(*command, "--json")
        assert outcome.json()["splits"]["train"]["images"] == 32 and "bad.avi: 1 damaged frame" in outcome.err
    outcome = ifckt("predict", finished.output, tmp_path / "in", "--json")
    assert len(outcome.json()) == 32 and "bad.avi: 1 damaged frame" in outcome.err
    assert len(ifckt("predict", finished.output, tmp_path / "in/no-suffix", "--json").json()) == 6
    assert ifckt("label", finished.output, tmp_path / "in", tmp_path / "labels", "--frames", 32).status == 0
    assert {"phone.HEIC", "recorder-000000.jpg"} <= {file.name for file in tmp_path.glob("labels/**/*")}
    labelled = ifckt("inspect", tmp_path / "labels", "--json").json()["splits"]
    assert sum(split["images"] for split in labelled.values()) == len(list(tmp_path.glob("labels/*/**/*.*")))


def test_a_bad_packet_costs_one_frame(tmp_path):
    taken, warnings = read(tmp_path, "a.avi", one_bad_frame())
    assert [shot.seconds for shot in taken] == [0, 1, 2.2, 3, 4, 5] and "1 damaged frame" in warnings


@pytest.mark.parametrize("container", ["matroska", "mp4"])
def test_a_wrong_duration_in_the_header_is_no_damage(tmp_path, container):
    assert [shot.seconds for shot in read(tmp_path, "a.bin", claiming_an_hour(container))[0]] == SIX


@pytest.mark.parametrize(("container", "codec"), [("mp4", "h264"), ("flv", "h264"), ("asf", "wmv2"), ("webm", "vp8")])
def test_a_cut_file_is_an_error(tmp_path, container, codec):
    remuxed(video(container, codec, seconds=12), str(tmp_path / "whole"), container, "faststart")
    whole = (tmp_path / "whole").read_bytes()
    assert read(tmp_path, "a.bin", whole)[1] == ""
    with pytest.raises(UserError, match="breaks off after"):
        read(tmp_path, "a.bin", whole[: len(whole) // 2])


@pytest.mark.parametrize(("size", "shown"), [((128, 72), (128, 72)), ((48, 48), (48, 48))])
def test_each_frame_has_its_own_pixel_shape(tmp_path, size, shown):
    joined = video("mpegts", seconds=3, size=(48, 48), shape=2) + video("mpegts", seconds=3, size=size)
    assert [shot.image.size for shot in read(tmp_path, "a.ts", joined)[0]] == 3 * [(96, 48)] + 3 * [shown]


def test_a_second_track_and_a_guessed_rate_are_warned_of(tmp_path):
    assert "holds 2 video streams" in read(tmp_path, "a.mkv", video("matroska", tracks=2))[1]
    assert "states no frame rate" in read(tmp_path, "a.raw-jpegs", video("mjpeg", "mjpeg"))[1]
    assert kind_of(Location.of(tmp_path / "a.raw-jpegs")) == "video"


@pytest.mark.parametrize("suffix", [".mp4", ".m3u8", ".ffconcat", ".sdp", ""])
def test_a_playlist_opens_neither_files_nor_the_network(ifckt, finished, tmp_path, suffix):
    (tmp_path / "part.ts").write_bytes(video("mpegts"))
    (tmp_path / "in").mkdir()
    (tmp_path / "in/part.ts").write_bytes(video("mpegts"))
    with socket.create_server(("127.0.0.1", 0)) as server:
        port, hls = server.getsockname()[1], "#EXTM3U\n#EXT-X-TARGETDURATION:6\n#EXTINF:6,\n{}\n#EXT-X-ENDLIST\n"
        lists = [hls.format(f"http://127.0.0.1:{port}/a.ts"), hls.format(tmp_path / "part.ts")]
        lists += ["ffconcat version 1.0\nfile part.ts\n", f"v=0\nc=IN IP4 127.0.0.1\nm=video {port} RTP/AVP 32\n"]
        for number, text in enumerate(lists):
            (tmp_path / f"in/list{number}{suffix}").write_text(text)
        outcome = ifckt("predict", finished.output, tmp_path / "in")
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()
    assert len(outcome.out.splitlines()) == 6 and all(f"list{number}" in outcome.err for number in range(4))


def test_text_noise_sound_and_copies_are_no_footage(tmp_path):
    files = {
        "notes.nfo": b"Gate 2, mornings.\n" * 99,
        "noise.bin": np.random.default_rng(0).bytes(99_999),
        "empty": b"",
    }
    files |= {"a.mp4.part": video("mp4"), "a.THM": encoded(picture()), "a.ico": encoded(picture(), "ICO")}
    files |= {"a.wav": b"RIFF\x24\0\0\0WAVEfmt \x10\0\0\0\1\0\1\0\x40\x1f\0\0\x40\x1f\0\0\1\0\x08\0data\0\0\0\0"}
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    assert [name for name in files if kind_of(Location.of(tmp_path / name))] == []


def photo(kind="JPEG", image=None, top=(), **details):
    exif = Image.Exif()
    exif.update(top)
    exif.get_ifd(0x8769).update({{"taken": 0x9003, "zone": 0x9011, "part": 0x9291}[k]: v for k, v in details.items()})
    return encoded(image or picture(), kind, exif=exif.tobytes())


def test_a_heic_photo_is_read_upright_and_a_cut_one_is_named():
    turned = photo("HEIF", picture().transpose(Image.Transpose.ROTATE_90), {0x0112: 6})
    assert np.abs(np.asarray(decode(turned, "a.heic"), int) - np.asarray(picture())).mean() < 8
    with pytest.raises(UserError, match=r"a\.heic"):
        decode(turned[:-200], "a.heic")


@pytest.mark.parametrize(
    ("name", "time"),
    [
        ("IMG_20240506_081530.jpg", "2024-05-06T08:15:30.000"),
        ("PXL_20240506_081530123.jpg", "2024-05-06T08:15:30.123"),
        ("192.168.1.64_01_20240506081530250_TIMING.jpg", "2024-05-06T08:15:30.250"),
        ("gate 2024-05-06 08.15.30.png", "2024-05-06T08:15:30.000"),
        ("2024-05-06_08-15-30-0001.jpg", "2024-05-06T08:15:30.000"),
        ("2024-05-06_08-15.jpg", "2024-05-06T08:15:00.000"),
        ("vlcsnap-2024-05-06-08h15m30s.png", "2024-05-06T08:15:30.000"),
        ("Screenshot 2024-05-06 at 8.15.30 PM.png", "2024-05-06T20:15:30.000"),
        ("20240506T081530Z.jpg", "2024-05-06T08:15:30.000+00:00"),
        ("2024-05-06T08:15:30+02:00.jpg", "2024-05-06T08:15:30.000+02:00"),
        ("ch1_20240506080000_20240506090000.dav", "2024-05-06T08:00:00.000"),
        ("2024-05-06/08-15-30.jpg", "2024-05-06T08:15:30.000"),
        ("2024-05-06/000123.jpg", None),
        ("export-20240506-081530/0001.jpg", None),
        ("05-06-2024_08-15-30.jpg", None),
        ("IMG_20240506_0001.jpg", None),
        ("2024-05-06.jpg", None),
        ("20241306_081530.jpg", None),
        ("1714983330.jpg", None),
    ],
)
def test_a_name_gives_a_time_only_if_it_is_unambiguous(name, time):
    found = time_in_path(f"/frames/{name}")
    assert (found and iso(found)) == time


@pytest.mark.parametrize("kind", ["JPEG", "HEIF", "PNG", "WEBP"])
def test_exif_comes_before_the_name(kind):
    content = photo(kind, taken="2024:05:06 08:15:30", part="25", zone="+02:00")
    assert iso(time_of_photo(content, "20250101_000000.jpg")) == "2024-05-06T08:15:30.250+02:00"


def test_an_unset_clock_and_the_time_of_an_edit_are_no_time():
    assert time_of_photo(photo(taken="0000:00:00 00:00:00"), "20250101_000000.jpg") == datetime(2025, 1, 1)
    assert time_of_photo(photo(top={0x132: "2024:05:06 08:15:30"}), "a.jpg") == datetime(2024, 5, 6, 8, 15, 30)
    assert time_of_photo(photo(top={0x132: "2024:05:06 08:15:30", 0x131: "GIMP"}), "a.jpg") is None


@pytest.mark.parametrize(
    ("name", "created", "start"),
    [
        ("20240506_081530.mp4", "08:15:30", "08:15:30.000"),
        ("gate 2024-05-06 08.15.mkv", "08:15:32", "08:15:32.000"),
        ("2024-05-06T08:15:30+02:00.mp4", "08:15:30", "08:15:30.000+02:00"),
        ("20240506T081530Z.mp4", "08:15:30", "08:15:30.000+00:00"),
        ("20240506_081530.mp4", "12:15:30", "12:15:30.000+00:00"),
        ("20240506_081530.mp4", "08:15:50", "08:15:30.000"),
        ("ch01_20240506081530.mp4", "22:41:07", "08:15:30.000"),
        ("VID_20240506_081530.mp4", "12:15:51", "12:15:31.000+00:00"),
    ],
)
def test_a_name_shows_a_creation_time_that_is_local_or_the_end_or_an_export(tmp_path, name, created, start):
    container = "matroska" if name.endswith("mkv") else "mp4"
    content = video(container, "mpeg4", seconds=20, tags={"creation_time": f"2024-05-06T{created}Z"})
    assert iso(read(tmp_path, name, content)[0][0].time) == f"2024-05-06T{start}"


def test_a_phone_that_names_its_videos_in_utc_keeps_the_zone(tmp_path):
    tags = {"creation_time": "2024-05-06T08:15:30Z", "com.android.version": "14"}
    content = video("mp4", tags=tags, movflags="use_metadata_tags")
    assert iso(read(tmp_path, "PXL_20240506_081530123.mp4", content)[0][0].time) == "2024-05-06T08:15:30.000+00:00"


def test_a_videos_rows_count_on_from_its_start(finished, tmp_path):
    (tmp_path / "a.mp4").write_bytes(video("mp4", tags={"creation_time": "2024-05-06T08:15:00Z"}))
    (tmp_path / "b.dav").write_bytes(dav())
    (tmp_path / "c_20240506_081500.mkv").write_bytes(video("matroska", start=95))
    (tmp_path / "d.mp4").write_bytes(video("mp4"))
    times = [row.get("time") for row in load_counter(finished.output).predict(tmp_path) if row["seconds"] == 2]
    assert times == ["2024-05-06T08:15:02.000+00:00", "2024-05-06T08:15:02.000", "2024-05-06T08:15:02.000", None]
