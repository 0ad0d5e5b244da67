"""Makes the videos that `decoding` and `live` read, from the frames of a fixed camera.

    python -m benchmarks.footage FRAMES FOLDER

Each frame dissolves into the next within a second, while the view sways a little and the sensor adds noise. Ten
seconds are encoded at a camera's bit rate, and their packets are repeated to a minute or two.
"""

import io
import math
from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path
from typing import Any, NamedTuple

import av
import numpy as np
import typer
from PIL import Image

RATE, ENCODED_SECONDS = 25, 10
NOISE, SWAY = 3, 8
"""The noise's standard deviation in levels, and how many pixels the view moves at most."""


class Encoding(NamedTuple):
    size: tuple[int, int]
    kilobits: int
    b_frames: int
    key_seconds: int
    seconds: int = 60


LIVE = "720p.mp4"
FILES = {
    "1080p.mp4": Encoding((1920, 1080), 4000, 0, 2),
    "1080p-b-frames.mp4": Encoding((1920, 1080), 4000, 3, 2),
    "1080p-rare-keys.mp4": Encoding((1920, 1080), 4000, 0, 10),
}
ENCODINGS = FILES | {LIVE: Encoding((1280, 720), 2000, 0, 2, seconds=120)}


def scenes(photos: list[Path], size: tuple[int, int]) -> Iterator[np.ndarray]:
    (width, height), rng = size, np.random.default_rng(0)
    stills = [Image.open(photo).convert("RGB").resize((width + SWAY, height + SWAY)) for photo in photos]
    noise = rng.normal(0, NOISE, (2 * height, width, 1)).round().astype(np.int16)
    for number in range(RATE * ENCODED_SECONDS):
        second, part = divmod(number, RATE)
        left, top = (round(SWAY * (1 + math.sin(number / period)) / 2) for period in (20, 33))
        scene = Image.blend(stills[second], stills[second + 1], part / RATE).crop(
            (left, top, left + width, top + height)
        )
        yield (np.asarray(scene) + noise[rng.integers(height) :][:height]).clip(0, 255).astype(np.uint8)


def encoded(photos: list[Path], encoding: Encoding) -> io.BytesIO:
    limits = f"vbv-maxrate={encoding.kilobits}:vbv-bufsize={2 * encoding.kilobits}:bitrate={encoding.kilobits}"
    structure = f"keyint={RATE * encoding.key_seconds}:scenecut=0:bframes={encoding.b_frames}:b-adapt=0"
    content, (width, height) = io.BytesIO(), encoding.size
    with av.open(content, "w", "mp4") as output:
        options = {"preset": "veryfast", "x264-params": f"{limits}:{structure}:sliced-threads=0"}
        track = output.add_stream("h264", rate=RATE, width=width, height=height, options=options)
        for scene in scenes(photos, encoding.size):
            output.mux(track.encode(av.VideoFrame.from_ndarray(scene, "rgb24")))
        output.mux(track.encode())
    content.seek(0)
    return content


def repeat(clip: io.BytesIO, file: Path, seconds: int) -> None:
    with av.open(clip, "r") as source, av.open(str(file), "w") as output:
        track = output.add_stream_from_template(source.streams.video[0])
        packets: list[Any] = [packet for packet in source.demux() if packet.size]
        for start in range(0, seconds, ENCODED_SECONDS):
            for packet in packets:
                copy, shift = av.Packet(bytes(packet)), int(Fraction(start) / packet.time_base)
                copy.pts, copy.dts, copy.duration = packet.pts + shift, packet.dts + shift, packet.duration
                copy.time_base, copy.is_keyframe, copy.stream = packet.time_base, packet.is_keyframe, track
                output.mux(copy)


def main(frames: Path, folder: Path) -> None:
    photos = sorted(frames.glob("*.jpg"))
    photos = photos[:: len(photos) // (ENCODED_SECONDS + 1)][: ENCODED_SECONDS + 1]
    folder.mkdir(parents=True, exist_ok=True)
    for name, encoding in ENCODINGS.items():
        repeat(encoded(photos, encoding), folder / name, encoding.seconds)
        print(f"{folder / name}: {8e-6 * (folder / name).stat().st_size / encoding.seconds:.1f} Mbit/s")


if __name__ == "__main__":
    typer.run(main)
