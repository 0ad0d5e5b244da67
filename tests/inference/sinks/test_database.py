"""``--db``: the history loses no row and doubles none."""

import errno
import os
import sqlite3
import time
from contextlib import closing

import pytest

from ifckt_ray import Counter, UserError
from ifckt_ray.inference.history import History
from ifckt_ray.inference.page import history
from ifckt_ray.inference.readings import Heartbeat
from ifckt_ray.inference.sinks import database
from ifckt_ray.inference.sinks.database import DatabaseSink
from ifckt_ray.runs import lease
from ifckt_ray.utils import Location
from ifckt_ray.utils.storage import as_text
from tests.cameras import HttpCamera, endless
from tests.dashboards import example
from tests.helpers import film, picture, python
from tests.inference.sinks.conftest import frame


@pytest.fixture
def db(tmp_path):
    return Location.of(tmp_path / "counts.db")


@pytest.fixture
def footage(tmp_path):
    picture(tmp_path / "footage/a.png")
    film(tmp_path / "footage/2024-05-06_08-15-00.mov", [0, 1000, 2000])
    return tmp_path / "footage"


@pytest.fixture
def counted(monkeypatch):
    """Gets an item for each frame that is counted."""
    frames, estimate = [], Counter.estimate
    monkeypatch.setattr(Counter, "estimate", lambda *given: frames.append(1) or estimate(*given))
    return frames


def picture_in(folder):
    picture(folder / "2024-05-06_08-15-00.png")
    return folder


def ask(db, query="SELECT count FROM counts ORDER BY rowid"):
    with closing(sqlite3.connect(f"file:{db}?mode=ro", uri=True)) as connection:
        return [row if len(row) > 1 else row[0] for row in connection.execute(query)]


def test_each_row_can_be_read_at_once_and_survives_a_restart(readings, db):
    with DatabaseSink(readings(db=db)) as sink:
        sink.write(frame("hall-a", 42.5, at=1000, front=7))
        assert ask(db) == [42.5]
    assert sorted(db.parent.files()) == ["counts.db", "hall-b.onnx", "halls.onnx", "site.yaml"]
    assert ask(db, "PRAGMA journal_mode") == ["delete"]
    with DatabaseSink(readings(db=db)) as sink:
        sink.write(frame("hall-a", 10, "moved", at=1010, front=3))
        sink.write(frame("'; DROP TABLE counts; \udce9", 1, at=1010))
    assert ask(db, "SELECT unix_time, count, raw_count, status FROM counts WHERE camera = 'hall-a'") == [
        (1000, 42.5, None, "ok"),
        (1010, None, 10, "moved"),
    ]
    assert ask(db, "SELECT zone, count, status FROM zone_counts") == [("front", 7, "ok"), ("front", None, "moved")]


def test_a_program_that_opens_and_closes_the_file_does_not_take_its_log_away(readings, db):
    reader = (
        f"import sqlite3; c = sqlite3.connect({db.uri!r}); print(*c.execute('SELECT count FROM counts')); c.close()"
    )
    with DatabaseSink(readings(db=db)) as sink:
        for people, rows in ((1, "(1.0,)"), (2, "(1.0,) (2.0,)")):
            sink.write(frame("foyer", people, at=people))
            assert history.live_mark(db)  # as for a page
            assert python("-S", "-c", reader).out.strip() == rows


def test_the_manuals_queries_for_grafana(readings, db):
    now = time.time()
    with DatabaseSink(readings(db=db)) as sink:
        for event in [
            *(frame("hall-a", people, at=now - ago) for people, ago in ((0, 900), (110, 20), (130, 10))),
            *(
                frame("hall-b", people, status, at=now - people / 100)
                for people, status in ((90, "ok"), (500, "moved"))
            ),
            *(frame("foyer", people, at=at) for people, at in ((1, 300), (2, 599), (8, 600), (9, 2000))),
        ]:
            sink.write(event)
    assert ask(db, example("an alert")) == [("hall-a", 120)]
    series = example("a time series").replace("$__from", "0").replace("$__to", "1000000")
    assert ask(db, series) == [(300, "foyer", 1.5), (600, "foyer", 8)]


def test_files_are_counted_once_and_their_rows_follow_them(ifckt, model, footage, db, counted, tmp_path):
    command = "predict", model, footage, "--db", db, "--json"
    rows = ifckt(*command).json()
    assert ifckt(*command).json() == rows and len(counted) == 4
    assert sorted(ask(db, "SELECT path, count FROM counts")) == sorted((row["path"], row["count"]) for row in rows)
    film(footage / "2024-05-06_08-15-00.mov", [0, 1000])
    ifckt(*command).json()
    assert len(ask(db)) == 3 and len(counted) == 6
    (tmp_path / "archive").mkdir()
    moved = footage.rename(tmp_path / "archive/footage")
    (moved / "a.png").unlink()
    ifckt("predict", model, moved, "--db", db, "--json").json()
    assert len(ask(db)) == 3


def test_a_command_that_was_stopped_within_a_video_is_finished(ifckt, model, footage, db, counted, monkeypatch):
    def write(sink, event, real=DatabaseSink.write):
        real(sink, event)
        if getattr(event, "reading", None) and event.reading.seconds == 1:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(DatabaseSink, "write", write)
        assert ifckt("predict", model, footage, "--db", db).status == 130
    ifckt("predict", model, footage, "--db", db, "--json").json()
    assert sorted(ask(db, "SELECT ifnull(seconds, -1) FROM counts")) == [-1, 0, 1, 2] and len(counted) == 4


def test_another_model_replaces_the_rows_of_files_only_if_asked(ifckt, readings, model, footage, db, tmp_path):
    with DatabaseSink(readings(db=db)) as sink:
        sink.write(frame("foyer", 3))
    ifckt("predict", model, footage, "--db", db, "--csv", tmp_path / "a.csv", "--json").json()
    command = "predict", tmp_path / "hall-b.onnx", footage, "--db", db, "--json"
    assert "--replace" in ifckt(*command).refusal() and ask(db, "SELECT DISTINCT model FROM counts") == ["ab" * 6]
    ifckt(*command, "--replace").json()
    assert ask(db, "SELECT model, count(*) FROM counts GROUP BY 1") == [("ab" * 6, 1), ("b" * 12, 4)]


def test_rows_wait_while_another_program_locks_the_file(readings, db, monkeypatch):
    monkeypatch.setattr(database, "RETRY_SECONDS", 0)
    with DatabaseSink(readings(db=db)) as sink, closing(sqlite3.connect(db.uri)) as other:
        other.execute("BEGIN EXCLUSIVE")
        sink.write(frame("foyer", 1, at=1))
        sink.write(frame("foyer", 2, at=2))
        assert ask(db) == []
        other.rollback()
        sink.write(Heartbeat({}))
        assert ask(db) == [1, 2]
        other.execute("BEGIN EXCLUSIVE")
        monkeypatch.setattr(database, "MOST_WAITING", 0)
        with pytest.raises(UserError, match="locked") as raised:
            sink.write(frame("foyer", 3, at=3))
    assert ask(db) == [1, 2, 3] and raised.value.exit_status == 1


def test_a_service_starts_again_after_a_lock_or_a_full_disk(ifckt, model, db, tmp_path, monkeypatch):
    def fail(*given):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr("ifckt_ray.inference.history.LONG_WAIT", 0)
    (site := tmp_path / "site.yaml").write_text("cameras: {hall: 'rtsp://127.0.0.1:9/a'}")
    with closing(sqlite3.connect(db.uri)) as other:
        other.execute("BEGIN EXCLUSIVE")
        locked = ifckt("predict", model, "--cameras", site, "--db", db)
    monkeypatch.setattr(os, "replace", fail)
    full = ifckt("predict", model, "--cameras", site, "--db", db)
    assert locked.status == full.status == 1 and "locked" in locked.err and "No space left" in full.err


def test_a_file_does_not_take_the_rows_of_another_that_is_still_there(ifckt, model, db, tmp_path):
    first, second = (picture_in(tmp_path / hall / "snapshots") for hall in ("a\udce9", "b"))
    ifckt("predict", model, first, "--db", db, "--json").json()
    assert "NAME=FOLDER" in ifckt("predict", model, second, "--db", db).refusal()
    assert ask(db, "SELECT path FROM counts") == [as_text(f"{first}/2024-05-06_08-15-00.png")]
    ifckt("predict", model, f"b={second}", "--db", db, "--json").json()
    assert sorted(ask(db, "SELECT camera FROM counts")) == ["b", "snapshots"]


def test_a_restart_leaves_footage_alone_whatever_other_cameras_get(ifckt, model, footage, db, tmp_path, monkeypatch):
    def predict(hall="", past="", *options):
        cameras = f"hall: {{url: '{camera.url}'{hall}}}, past: {{footage: footage{past}}}"
        (tmp_path / "site.yaml").write_text(f"cameras: {{{cameras}}}")
        return ifckt("predict", model, "--cameras", tmp_path / "site.yaml", "--db", db, "--duration=0.1", *options)

    zones, query = ", zones: {left: [[0, 0], [0.5, 0], [0, 1]]}", "SELECT rowid FROM counts WHERE camera = 'past'"
    with HttpCamera(endless) as camera:
        assert predict().status == 0 and len(rows := ask(db, query)) == 4
        assert len(predict(zones, "", "--json").json()) == 5 and ask(db, query) == rows
        assert "--replace" in predict("", zones).refusal()
        monkeypatch.setattr(History, "readings", None)
        picture(footage / "b.png")
        assert predict(", model: hall-b.onnx").status == 0 and len(ask(db, query)) == 5


def test_a_file_that_is_renamed_keeps_its_rows_and_a_new_one_begins(readings, db):
    with DatabaseSink(readings(db=db)) as sink:
        sink.write(frame("foyer", 1, at=1))
        os.rename(db.uri, f"{db}.old")
        sink.write(frame("foyer", 2, at=2))
        assert (ask(f"{db}.old"), ask(db)) == ([1], [2])
        sink.write(frame("foyer", 3, at=3))
    assert ask(db) == [2, 3]


def test_a_second_live_command_is_refused_but_files_may_be_added(ifckt, readings, model, footage, db, monkeypatch):
    monkeypatch.setattr(lease, "RENEWAL", 0.05)
    with DatabaseSink(readings(db=db)):
        with pytest.raises(UserError, match="is in use"), DatabaseSink(readings(db=db)):
            pass
        assert len(ifckt("predict", model, footage, "--db", db, "--json").json()) == len(ask(db)) == 4


def test_no_other_file_is_written_to_and_no_other_output_replaces_it(ifckt, model, footage, db, tmp_path):
    command = "predict", model, footage, "--replace"
    with closing(sqlite3.connect(tmp_path / "other.db")) as other:
        other.execute("CREATE TABLE counts (mine)")
    (tmp_path / "notes.txt").write_text("mine")
    for file in (tmp_path / "other.db", tmp_path / "notes.txt"):
        before = file.read_bytes()
        assert "is not a history" in ifckt(*command, "--db", file).refusal() and file.read_bytes() == before
    assert "local path" in ifckt(*command, "--db", "s3://bucket/a.db").refusal()
    assert "two outputs" in ifckt(*command, "--db", db, "--csv", db).refusal()
    ifckt(*command, "--db", db, "--json").json()
    for option in ("--csv", "--report"):
        assert "cannot be made again" in ifckt(*command, option, db).refusal() and len(ask(db)) == 4
    with closing(sqlite3.connect(db.uri)) as later:
        later.execute("PRAGMA user_version = 99")
    assert "Upgrade" in ifckt(*command, "--db", db).refusal()
