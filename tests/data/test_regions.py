"""``roi.png``, and the preview."""

import shutil

import numpy as np
import pytest
from PIL import Image

from ifckt_ray import load_counter
from ifckt_ray.data.augment import PADDING
from ifckt_ray.utils import Location
from tests.helpers import batches_of, ingested, job_for, picture, stored_points

LEFT = np.arange(64)[None].repeat(48, 0) < 32


@pytest.fixture
def camera(tmp_path):
    """Two images with two heads on the left and one on the right, and a mask of the left half."""
    for n in (1, 2):
        picture(tmp_path / f"camera/day/{n}.png", seed=n)
    rows = [f"{n}.png,{x},24" for n in (1, 2) for x in (9, 20, 50)]
    (tmp_path / "camera/points.csv").write_text("\n".join(["image,x,y", *rows]))
    Image.fromarray(LEFT).save(tmp_path / "camera/roi.png")
    return tmp_path / "camera"


@pytest.mark.parametrize(
    "mask",
    [
        Image.fromarray(LEFT.astype(np.uint8)),
        Image.fromarray(LEFT.astype(np.uint16)),
        Image.fromarray(np.dstack([0 * LEFT, 0 * LEFT, LEFT]).astype(np.uint8)),
        Image.fromarray(np.dstack([np.full((48, 64, 3), 255), 255 * LEFT]).astype(np.uint8)),
        Image.fromarray(LEFT).convert("RGBA"),
        Image.fromarray(LEFT).resize((640, 480)),
        Image.fromarray(np.where(LEFT, 255, 1).astype(np.uint8)).convert("RGB"),
        Image.fromarray(np.where(LEFT, np.arange(48)[:, None] * 4 + 60, 9).astype(np.uint8)),
    ],
    ids=["ones", "16 bits", "faint blue", "transparent", "opaque", "larger", "black of 1", "greys"],
)
def test_only_what_is_not_black_is_counted(finished, tmp_path, mask):
    mask.save(tmp_path / "mask.png")
    counter = load_counter(finished.output)
    for roi in (tmp_path / "mask.png", np.asarray(mask)):
        assert counter.count(picture(), roi) == pytest.approx(counter.density(picture())[:, :4].sum())


def test_predict_evaluate_and_validation_agree_on_the_region(ifckt, adapt, finished, camera, tmp_path, capsys):
    counter = load_counter(finished.output)
    expected = [counter.count(picture(seed=n), LEFT) for n in (1, 2)]
    (tmp_path / "link").symlink_to(camera / "day")
    files = sorted(camera.glob("day/*"))
    for given in (
        [camera],
        [camera / "day"],
        files,
        [tmp_path / "link"],
        [camera / "day", "--roi", camera / "roi.png"],
    ):
        outcome = ifckt("predict", finished.output, *given, "--json")
        assert [row["count"] for row in outcome.json()] == pytest.approx(expected)
        assert f"only within {camera}/roi.png" in outcome.err
    assert [counter.count(file) for file in files] == pytest.approx(expected)
    assert capsys.readouterr().err.count(f"only within {camera}/roi.png") == 1
    mae = np.abs(np.array(expected) - 2).mean()
    shutil.move(camera / "points.csv", camera / "day")
    for folder in (camera, camera / "day"):
        assert ifckt("evaluate", finished.output, folder, "--json").json()["mae"] == pytest.approx(mae)
    assert adapt({"target_validation": camera}).score.target_mae == pytest.approx(mae)
    assert ifckt("inspect", camera, "--json").json()["splits"]["train"] == {"images": 2, "heads": 6, "outside": 0}


def test_the_mask_above_a_file_on_s3_counts_too(ifckt, finished, camera, s3):
    for name in ("roi.png", "day/1.png"):
        Location(f"{s3}/{name}").write((camera / name).read_bytes())
    counter = load_counter(finished.output)
    (row,) = ifckt("predict", finished.output, f"{s3}/day", "--json").json()
    assert row["count"] == counter.count(f"{s3}/day/1.png") == counter.count(picture(seed=1), LEFT)


def test_a_link_to_a_cameras_folder_keeps_the_cameras_mask(finished, camera, tmp_path):
    Image.fromarray(~LEFT).save(tmp_path / "roi.png")
    (tmp_path / "today").symlink_to(camera / "day")
    assert load_counter(finished.output).count(tmp_path / "today/1.png") == load_counter(finished.output).count(
        picture(seed=1), LEFT
    )


def test_a_mask_that_is_a_broken_link_is_named(ifckt, finished, camera):
    (camera / "roi.png").unlink()
    (camera / "roi.png").symlink_to("gone.png")
    assert all(
        "roi.png: no such file" in ifckt("predict", finished.output, given).refusal()
        for given in (camera, camera / "day")
    )


def test_a_mask_is_never_a_frame(ifckt, finished, camera):
    mask = shutil.move(camera / "roi.png", camera / "day/left.png")
    for given in ([camera], sorted(camera.glob("day/*"))):
        assert len(ifckt("predict", finished.output, *given, "--roi", mask, "--json").json()) == 2


@pytest.mark.parametrize("form", ["raw", "ingested"])
def test_the_score_counts_only_within_the_mask(adapt, camera, tmp_path, steps, form):
    def score(name):
        target = ingested(camera, tmp_path / f"{name}-shards", labels=False) if form == "ingested" else camera
        return adapt({"target": target, "method.variant": "no-adapt", "cache": tmp_path / "cache"}, name).score

    first = score("first")
    for file in camera.glob("day/*"):
        Image.composite(Image.open(file), picture(seed=9), Image.fromarray(LEFT)).save(file)
    assert score("second").target_mean_count == pytest.approx(first.target_mean_count, rel=0.1)
    (camera / "roi.png").unlink()
    steps.clear()
    assert score("second" if form == "raw" else "third").target_mean_count > 1.5 * first.target_mean_count
    assert form == "ingested" or not steps


def test_the_nearest_mask_counts(ifckt, finished, camera, tmp_path):
    Image.fromarray(~LEFT).save(camera / "day/ROI.PNG")
    assert stored_points(ingested(camera, tmp_path / "shards")) == [[[50, 24]]] * 2
    by_folder, by_file = (
        ifckt("predict", finished.output, *given).out for given in ([camera], sorted(camera.glob("day/*")))
    )
    assert by_folder == by_file


def test_a_source_shows_nothing_outside_its_region(smoke, camera, tmp_path):
    job = job_for(smoke | {"source": camera, "output": tmp_path / "run", "data": {"zoom": 1, "jitter": 0}})
    batch = batches_of(job, 2, with_target=False)(0)
    assert batch["source_density"].sum() == pytest.approx(4)
    assert ((batch["source_images"][:, :48] == PADDING).all((1, 3)).sum(1) == 32).all()


@pytest.mark.parametrize(
    ("mask", "expected"),
    [
        (LEFT.T, "of another shape"),
        (LEFT & False, "nothing to count"),
        (np.where(LEFT, 255, 60).astype(np.uint8), "nowhere black"),
    ],
)
def test_an_unusable_mask_is_named(ifckt, finished, camera, mask, expected):
    Image.fromarray(mask).save(camera / "roi.png")
    for command in (["inspect"], ["predict", finished.output]):
        message = ifckt(*command, camera).refusal()
        assert expected in message and "roi.png" in message


def red_at(file, x, y):
    """In the first panel, where an image of 64 x 48 is enlarged to a height of 472."""
    return Image.open(file).getpixel((round(x * 472 / 48), round(y * 472 / 48))) == (255, 0, 0)


def test_the_preview_draws_the_points_even_if_they_are_refused(ifckt, camera, tmp_path):
    preview = tmp_path / "preview.png"
    assert ifckt("inspect", ingested(camera, tmp_path / "shards"), "--preview", preview).status == 0
    assert red_at(preview, 9, 24) and not red_at(preview, 24, 9)
    (camera / "points.csv").write_text("image,x,y\n1.png,24,9\n1.png,24,60\n")
    assert "swapped" in ifckt("inspect", camera, "--preview", preview, "--replace").refusal() and red_at(preview, 24, 9)
    assert "one of the data set's images" in ifckt("inspect", camera, "--preview", camera / "day/1.png").refusal()
