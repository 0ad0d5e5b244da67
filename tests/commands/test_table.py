"""`predict --csv`: rows arrive as they are counted, and the same command finishes the table."""

import csv
import shutil

import pytest

from ifckt_ray import Counter
from ifckt_ray.inference import mirror
from ifckt_ray.inference.sinks import table
from ifckt_ray.runs import lease
from ifckt_ray.utils import Location
from tests.helpers import film, picture


def rows_of(file):
    return list(csv.reader(Location.of(file).read_text().splitlines(keepends=True)))[1:]


@pytest.fixture
def camera(tmp_path):
    for number, name in enumerate(["=a.png", 'b "1",\n2.png', "z.png"]):
        picture(tmp_path / "camera" / name, seed=number)
    film(tmp_path / "camera/gate.mp4", [0, 1000, 2000, 3000])
    return tmp_path / "camera"


@pytest.fixture
def counted(monkeypatch):
    """Has an entry for each frame that was counted. `counted.before` is called ahead of each."""

    class Frames(list):
        def before(self):
            pass

    frames, estimate = Frames(), Counter.estimate
    monkeypatch.setattr(Counter, "estimate", lambda *given: frames.before() or frames.append(1) or estimate(*given))
    return frames


@pytest.mark.parametrize("storage", ["local", "s3"])
@pytest.mark.parametrize("done", [1, 4, 6])
@pytest.mark.long
def test_a_killed_command_keeps_its_rows_and_the_next_counts_only_the_rest(
    ifckt, finished, camera, tmp_path, counted, monkeypatch, request, storage, done
):
    folder = request.getfixturevalue("s3") if storage == "s3" else tmp_path
    command = "predict", finished.output, camera, "--json", "--maps", f"{folder}/maps", "--csv"
    whole = ifckt(*command, f"{folder}/whole.csv").json()

    def kill():
        if len(counted) == done:
            raise KeyboardInterrupt

    counted.clear()
    with monkeypatch.context() as killed:
        killed.setattr(mirror, "SENDING_SHARE", 1e9)
        killed.setattr(mirror, "LEAST_SECONDS_BETWEEN_UPLOADS", 0)
        killed.setattr(table.TableSink, "close", lambda self: None)
        killed.setattr(counted, "before", kill)
        assert ifckt(*command, f"{folder}/cut.csv").status == 130
    assert rows_of(f"{folder}/cut.csv") == rows_of(f"{folder}/whole.csv")[:done]
    assert ifckt(*command, f"{folder}/cut.csv").json() == whole and len(counted) == len(whole) == 7
    assert Location.of(f"{folder}/cut.csv").read() == Location.of(f"{folder}/whole.csv").read()


def test_a_row_cut_in_the_middle_is_finished(ifckt, finished, camera, tmp_path):
    command, file = ("predict", finished.output, camera, "--csv", tmp_path / "a.csv"), tmp_path / "a.csv"
    ifckt(*command)
    whole, receipt = file.read_bytes(), tmp_path / ".a.csv.receipt"
    file.write_bytes(whole[:-9])
    receipt.write_bytes(receipt.read_bytes()[:-9])
    assert ifckt(*command).status == 0 and file.read_bytes() == whole


def test_new_and_changed_files_are_counted_and_no_row_is_lost(ifckt, finished, camera, tmp_path, counted):
    command = "predict", finished.output, camera, "--json", "--csv", tmp_path / "a.csv"
    ifckt(*command)
    before = rows_of(tmp_path / "a.csv")
    counted.clear()
    (camera / "gate.mp4").unlink()
    picture(camera / "z.png", seed=8)
    picture(camera / "new.png", seed=9)
    printed = ifckt(*command).json()
    assert len(counted) == 2 and printed == ifckt(*command[:-2]).json()
    after = rows_of(tmp_path / "a.csv")
    assert [row for row in before if row not in after] == [before[-1]] and len(after) == 8
    assert float(after[-1][1]) == printed[-1]["count"]


def test_rows_belong_to_files_and_not_to_the_links_that_led_to_them(ifckt, finished, tmp_path):
    latest, options = tmp_path / "camera/latest", ("--csv", tmp_path / "a.csv")
    picture(tmp_path / "camera/day1/a.png")
    latest.symlink_to("day1")
    assert [ifckt("predict", finished.output, given, *options).status for given in (latest, latest.parent)] == [0, 0]
    picture(tmp_path / "camera/day2/a.png", seed=1)
    latest.unlink()
    latest.symlink_to("day2")
    assert (
        "--replace" in ifckt("predict", finished.output, latest, *options).refusal() and len(rows_of(options[1])) == 1
    )


def test_a_pattern_that_has_lost_a_file_goes_on(ifckt, finished, camera, tmp_path):
    for _ in range(2):
        assert ifckt("predict", finished.output, *camera.glob("*.png"), "--csv", tmp_path / "a.csv").status == 0
        (camera / "z.png").unlink(missing_ok=True)
    assert len(rows_of(tmp_path / "a.csv")) == 3


def test_a_lost_map_is_drawn_again(ifckt, finished, camera, tmp_path, counted):
    command = "predict", finished.output, camera, "--csv", tmp_path / "a.csv", "--maps", tmp_path / "maps"
    ifckt(*command)
    before = rows_of(tmp_path / "a.csv")
    (tmp_path / "maps/gate/000002.000.npy").unlink()
    assert ifckt(*command).status == 0 and len(counted) == 7 + 1 and rows_of(tmp_path / "a.csv") == before
    assert len(list(tmp_path.glob("maps/**/*"))) == 7 + 1  # and the video's folder


@pytest.mark.parametrize("replace", [[], ["--replace"]])
def test_an_unreadable_file_loses_its_row_and_never_empties_a_table(ifckt, finished, camera, tmp_path, replace):
    ifckt("predict", finished.output, camera, "--csv", tmp_path / "a.csv")
    *others, last = rows_of(tmp_path / "a.csv")
    (camera / "z.png").write_bytes(b"")
    for given in (camera, camera / "z.png", tmp_path / "nothing"):
        ifckt("predict", finished.output, given, "--csv", tmp_path / "a.csv", *replace).refusal()
        assert rows_of(tmp_path / "a.csv") == others and last[0].endswith("z.png")


DAMAGES = {
    "an image": ("a.png", lambda file: file.write_bytes(b""), 0),
    "a video": ("a.mov", lambda file: file.write_bytes(b"no video"), 0),
    "a shorter video": ("a.mov", lambda file: film(file, [0, 1000]), 2),
}


@pytest.mark.parametrize("has_table", [True, False])
@pytest.mark.parametrize("damage", DAMAGES)
def test_the_frames_that_a_file_has_lost_leave_every_output(ifckt, finished, tmp_path, damage, has_table):
    name, change, left = DAMAGES[damage]
    film(tmp_path / name, [0, 1000, 2000, 3000]) if name == "a.mov" else picture(tmp_path / name)
    outputs = [f"--{kind}={tmp_path}/out/{kind}" for kind in ["maps", "overlays", "report"] + ["csv"] * has_table]
    assert ifckt("predict", finished.output, tmp_path / name, *outputs).status == 0
    change(tmp_path / name)
    assert ifckt("predict", finished.output, tmp_path / name, *outputs).status == (0 if left else 2)
    assert len(list(tmp_path.glob("out/**/*.npy"))) == len(list(tmp_path.glob("out/**/*.jpg"))) == left
    page = (tmp_path / "out/report").read_text()
    assert f"{left} frames" in page and (f"<li>{tmp_path / name}" in page) == (not left)
    assert not has_table or len(rows_of(tmp_path / "out/csv")) == left


def test_a_file_that_is_no_longer_a_video_loses_its_rows(ifckt, finished, camera, tmp_path):
    command = "predict", finished.output, camera, "--csv", tmp_path / "a.csv"
    (camera / "gate.mp4").rename(camera / "gate.rec")
    assert ifckt(*command).status == 0 and len(rows_of(tmp_path / "a.csv")) == 7
    (camera / "gate.rec").write_text("no video")
    assert ifckt(*command).status == 0 and len(rows_of(tmp_path / "a.csv")) == 3


def test_a_lower_rate_keeps_the_maps_of_a_higher_one(ifckt, finished, camera, tmp_path):
    for fps in (1, 0.5):
        assert ifckt("predict", finished.output, camera / "gate.mp4", "--maps", tmp_path, "--fps", fps).status == 0
    assert len(list(tmp_path.glob("gate/*.npy"))) == 4


@pytest.mark.parametrize("edit", [lambda text: text + b"my note", lambda text: text.replace(b"z.png", b"Z.png")])
def test_a_table_that_the_user_edited_is_kept(ifckt, finished, camera, tmp_path, edit):
    command, file = ("predict", finished.output, camera, "--csv", tmp_path / "a.csv"), tmp_path / "a.csv"
    ifckt(*command)
    file.write_bytes(edited := edit(file.read_bytes()))
    assert "--replace" in ifckt(*command).refusal() and file.read_bytes() == edited


def test_a_table_has_one_writer_and_its_folder_may_have_more(ifckt, finished, camera, tmp_path, monkeypatch):
    monkeypatch.setattr(lease, "RENEWAL", 0.2)
    with lease.lease(Location.of(tmp_path), print, "a.csv"):
        assert "a.csv is in use" in ifckt("predict", finished.output, camera, "--csv", tmp_path / "a.csv").refusal()
        assert ifckt("predict", finished.output, camera, "--csv", tmp_path / "b.csv").status == 0


def test_progress_is_by_frames(ifckt, finished, camera):
    assert "Counting frames: 7/7" in ifckt("predict", finished.output, camera).err
    shutil.move(camera / "gate.mp4", camera.parent)
    assert "Counting frames: 3/3" in ifckt("predict", finished.output, camera).err
