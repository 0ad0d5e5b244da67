"""What a live `ingest` has on its storage at any moment."""

import subprocess
import sys
from contextlib import ExitStack

import pytest

from ifckt_ray.data.drawing import encoded
from ifckt_ray.data.ingest import recording
from ifckt_ray.data.ingest.cameras import stored_pictures
from ifckt_ray.data.ingest.writer import check_shards
from ifckt_ray.data.manifest import Manifest
from ifckt_ray.data.sample import Sample
from ifckt_ray.data.shards import Images
from ifckt_ray.utils import Location
from tests.cameras import HttpCamera
from tests.faults.harness import until
from tests.helpers import picture

FRAME = encoded(picture())


@pytest.mark.parametrize("storage", ["local", "s3"])
@pytest.mark.long
def test_a_kill_keeps_the_frames_of_a_camera_that_has_fallen_silent(ifckt, tmp_path, request, storage):
    def script(connection, number):
        if not number:
            connection.film(10)
        connection.stall()

    place = request.getfixturevalue("s3") if storage == "s3" else str(tmp_path)
    program = "from ifckt_ray.data.ingest import recording; recording.SAVE_SECONDS /= 15\n"
    program += "from ifckt_ray.cli import main; main()"
    with HttpCamera(script) as camera, ExitStack() as held:
        process = held.enter_context(subprocess.Popen([sys.executable, "-c", program, "ingest", camera.url, place]))
        held.callback(process.kill)
        until(lambda: Manifest.find(Location.of(place)) or process.poll() is not None, pause=0.2)
        assert process.poll() is None
    assert ifckt("inspect", place, "--json").json()["splits"]["train"]["images"] >= 1
    assert recording.SAVE_SECONDS <= 45  # leaves time to write within the minute that the manual promises


@pytest.mark.parametrize(("frames", "saves"), [(60, 20), (1, 150)])
def test_a_long_recording_is_whole_at_each_save_in_few_shards_written_few_times(tmp_path, monkeypatch, frames, saves):
    written, write_shard = [], recording.write_shard
    monkeypatch.setattr(recording, "write_shard", lambda *given: written.extend(given[0]) or write_shard(*given))
    root = Location.of(tmp_path)
    writer, names = recording._Writer(root, "test"), []
    for _ in range(saves):
        for _ in range(frames):
            names.append(f"{'ab'[len(names) % 2]}#t={len(names)}")
            writer.add(Sample(names[-1], FRAME, (64, 48), None))
        writer.save()
        manifest = Manifest.find(root)
        assert sum(shard.images for shard in manifest.splits["train"].shards) == len(names)
        assert {f"shards/{name}" for name in (root / "shards").files()} == manifest.files()
        assert len(manifest.files()) <= len(names) // recording.SHARD_IMAGES + recording.MAX_PARTS
    writer.save(as_one_shard=True)
    manifest = Manifest.find(root)
    check_shards(root, manifest)
    stored, split = [one.name for one in stored_pictures(root, manifest)["train"]], manifest.splits["train"]
    assert sorted(stored) == sorted(names) and list(Images.of(root, split).cameras) == [name[0] for name in stored]
    assert len(split.shards) == -(-len(names) // recording.SHARD_IMAGES) == len((root / "shards").files())
    assert len(written) <= 5 * len(names) and len(split.cameras) <= 2 * (saves + len(split.shards))
