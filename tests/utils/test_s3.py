import os
import re

import pytest
from s3fs import S3FileSystem

from ifckt_ray import Config, UserError, load_counter
from ifckt_ray.data.batches import Crops
from ifckt_ray.data.manifest import Manifest
from ifckt_ray.data.rows import remembered
from ifckt_ray.data.shards import Images, LabelledImages
from ifckt_ray.utils import Location
from tests import services
from tests.helpers import assignments, ingested, picture, python, same_weights


def test_a_run_from_s3_to_s3_equals_the_local_one(adapt, ifckt, finished, scenes, s3):
    source, target = ingested(scenes / "day", f"{s3}/day [1]"), ingested(scenes / "dusk", f"{s3}/dusk")
    result = adapt({"source": source, "target": target, "output": f"{s3}/run"})
    assert result.model_path == f"{s3}/run/model.safetensors" and same_weights(result, finished)
    assert load_counter(f"{s3}/run/").count(picture()) == load_counter(finished.output).count(picture())
    local = ifckt("evaluate", finished.output, scenes / "dusk", "--json").json()
    assert ifckt("evaluate", f"{s3}/run", target, "--json").json() == local
    assert not any(services.SECRET.encode() in (Location(s3) / name).read() for name in Location(s3).files())


def test_a_run_on_s3_chooses_again_and_is_replaced(ifckt, smoke, scenes, s3, steps):
    command = (
        "adapt",
        *assignments(smoke | {"output": s3, "target": scenes / "dusk", "score.unadapted": True}),
        "--json",
    )
    first, taken = ifckt(*command).json(), len(steps)
    assert Location(first["model_path"]).read() == Location(f"{s3}/{first['winner']}/model.safetensors").read()
    assert ifckt(*command, f"target_validation={scenes / 'dusk'}").json()["target_labels_used"] and len(steps) == taken
    assert "--replace" in ifckt(*command, "method.variant=no-adapt").refusal()
    assert ifckt(*command, "method.variant=no-adapt", "--replace").json()["winner"] == "unadapted"
    assert not Location(f"{s3}/adapted").files()


def test_a_query_is_never_part_of_a_key(ifckt, scenes, s3):
    server = os.environ["AWS_ENDPOINT_URL"].removeprefix("http://")
    for query in ("endpoint_override=127.0.0.1:9", f"endpoint_override={server}", "secret_key=sw0rd", "X-Amz-Date=1"):
        message = ifckt("ingest", scenes / "dusk", f"{s3}/c?{query}").refusal()
        assert "AWS_ENDPOINT_URL" in message and "sw0rd" not in message and not Location(s3).files()
    assert ifckt("ingest", scenes / "dusk", f"{s3}/c/?scheme=http&endpoint_override={server}").status == 0
    assert Manifest.find(Location.of(f"{s3}/c")) and all(name.startswith("c/") for name in Location(s3).files())
    assert [Location.of(uri).uri for uri in ("s3://b?region=eu-west-1", "s3://b/who?")] == ["s3://b", "s3://b/who?"]


def test_a_row_is_one_request_and_is_remembered(scenes, s3, monkeypatch):
    root = Location.of(ingested(scenes / "day", f"{s3}/day"))
    split = Manifest.find(root).splits["train"]
    labelled, unlabelled = LabelledImages.of(root, split), Images.of(root, split)
    labelled.image(0)  # and the shard's footer
    requests, call = [], S3FileSystem._call_s3
    monkeypatch.setattr(S3FileSystem, "_call_s3", lambda *a, **options: requests.append(options) or call(*a, **options))
    for _ in range(2):
        assert labelled.count(1) == len(labelled.points(1)) > 0
        assert labelled.image(1).tobytes() == unlabelled.image(1).tobytes()
    ranges = [re.findall(r"\d+", request["Range"]) for request in requests]
    shard = (root / split.shards[0].file).read()
    with_points, without = (shard[int(first) : int(last) + 1] for first, last in ranges)
    first_point = labelled.points(1)[0].astype("float32").tobytes()
    assert first_point in with_points and first_point not in without
    assert len(with_points) < 2 * len(without)


def test_raw_images_on_s3_are_inspected_and_counted(ifckt, finished, scenes, s3):
    content = (scenes / "dusk/test/0000.png").read_bytes()
    for name in ("cam/a [1]*.png", "cam/é/b.png", "cam2/other.png"):
        (Location(s3) / name).write(content)
    assert ifckt("inspect", f"{s3}/cam", "--json").json()["splits"]["train"]["images"] == 2
    rows = ifckt("predict", finished.output, f"{s3}/cam", "--csv", f"{s3}/counts.csv", "--json").json()
    assert [row["path"] for row in rows] == [f"{s3}/cam/a [1]*.png", f"{s3}/cam/é/b.png"]
    assert len(Location(f"{s3}/counts.csv").read().splitlines()) == 3


def inspect_with(uri, **environment):
    return python("-m", "ifckt_ray", "inspect", uri, env=os.environ | environment).refusal()


def test_a_wrong_bucket_is_named(s3):
    assert "the bucket does not exist" in inspect_with("s3://no-such-bucket/data")


def test_a_wrong_endpoint_is_named(s3):
    closed = f"127.0.0.1:{services.free_ports(1)[0]}"
    assert f"endpoint {closed} does not answer" in inspect_with(s3, AWS_ENDPOINT_URL=f"http://{closed}")


def test_an_endpoint_without_a_scheme_gets_its_cure(s3):
    message = inspect_with(s3, AWS_ENDPOINT_URL=os.environ["AWS_ENDPOINT_URL"].replace("http://", "me:hunter2@"))
    assert "put http:// or https:// before it" in message and "hunter2" not in message


@pytest.mark.parametrize("variable", ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"])
def test_a_wrong_credential_is_named_and_not_quoted(s3_server, s3, variable):
    if not s3_server.real:
        pytest.skip("moto accepts any credentials; SeaweedFS is not installed")
    message = inspect_with(s3, **{variable: "hunter2"})
    assert variable in message and "hunter2" not in message and services.SECRET not in message


def test_credentials_in_a_uri_are_refused_and_not_quoted(ifckt):
    assert "hunter2" not in ifckt("inspect", "s3://me:hunter2@bucket/data").refusal()


def test_a_batchs_rows_are_asked_for_together_and_a_lost_shard_is_named(scenes, s3, monkeypatch):
    def batch(root):
        images = LabelledImages.of(root, Manifest.find(root).splits["train"])
        return Crops(images, Config(preset="smoke").changed({"data.views": None, "data.crops_per_image": 1}).data).batch

    async def counted(*arguments, **options):
        events.append("asked")
        answer = await call(*arguments, **options)
        events.append("answered")
        return answer

    root, events, call = Location.of(ingested(scenes / "day", f"{s3}/day")), [], S3FileSystem._call_s3
    remote = batch(root)
    remote([0], 0)  # and the shard's footer
    monkeypatch.setattr(S3FileSystem, "_call_s3", counted)
    together = remote(range(1, 5), 0)["images"]
    assert events == 4 * ["asked"] + 4 * ["answered"]
    remembered.clear()
    assert (together == [remote([place], 0)["images"][0] for place in range(1, 5)]).all()
    (shard := root / Manifest.find(root).splits["train"].shards[0].file).remove()
    with pytest.raises(UserError, match=f"{shard}: no such file"):
        remote(range(8), 0)
