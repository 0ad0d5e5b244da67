import pyarrow.parquet as pq
import pytest

from ifckt_ray import UserError
from ifckt_ray.data.ingest import writer as ingest
from ifckt_ray.data.manifest import Manifest
from ifckt_ray.utils import Location
from tests.helpers import ingested, picture, stored_points


def test_shards_are_plain_parquet_with_the_files_as_they_came(scenes, tmp_path, monkeypatch):
    whole = stored_points(ingested(scenes / "day", tmp_path / "whole"))
    monkeypatch.setattr(ingest, "SHARD_IMAGES", 5)
    assert stored_points(ingested(scenes / "day", tmp_path / "parts")) == whole
    rows = pq.read_table(tmp_path / "parts/shards").to_pylist()
    assert len(list(tmp_path.glob("parts/shards/*"))) == 3 and len(rows) == 12
    assert all(row["image"] == (scenes / "day" / row["name"]).read_bytes() for row in rows)


def test_the_manifest_is_written_last(scenes, tmp_path, monkeypatch):
    written, write = [], Location.write
    monkeypatch.setattr(Location, "write", lambda file, content: written.append(file.name) or write(file, content))
    ingested(scenes / "dusk", tmp_path)
    assert [name.rpartition(".")[2] for name in written if name[0] != "."] == ["parquet", "parquet", "json"]


def test_a_data_set_is_replaced_whole_or_not_at_all(scenes, tmp_path):
    before = stored_points(ingested(scenes / "day", tmp_path / "shards"))
    picture(tmp_path / "raw/good.png")
    (tmp_path / "raw/bad.png").write_text("no image")
    with pytest.raises(UserError, match=r"bad\.png: not an image"):
        ingested(tmp_path / "raw", tmp_path / "shards", replace=True)
    assert stored_points(tmp_path / "shards") == before
    root = Location.of(ingested(scenes / "dusk", tmp_path / "shards", replace=True))
    assert set(root.files()) == Manifest.find(root).files() | {"manifest.json"}


def test_a_damaged_shard_is_named(adapt, scenes, tmp_path):
    (shard,) = ingested(scenes / "day", tmp_path / "source").glob("shards/*")
    content = bytearray(shard.read_bytes())
    content[100:-10_000:999] = bytes(len(content[100:-10_000:999]))
    shard.write_bytes(content)
    with pytest.raises(UserError, match=f"{shard.name} is damaged"):
        adapt({"source": tmp_path / "source"})


def test_wrong_arguments_are_explained(ifckt, scenes, tmp_path):
    assert "does not exist" in ifckt("inspect", tmp_path / "nothing").refusal()
    assert "is a file" in ifckt("inspect", scenes / "day/points.csv").refusal()
    assert "is the source folder" in ifckt("ingest", scenes / "day", scenes / "day").refusal()
    assert "not in the mall layout" in ifckt("ingest", scenes / "day", tmp_path, "--format", "mall").refusal()
