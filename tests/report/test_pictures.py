"""Which files hold pictures of people. docs/deploying.md has the table."""

import shutil

JPEG = b"/9j/4"
"""The start of a JPEG file in base64."""


def with_pictures(folder):
    return {str(file.relative_to(folder)) for file in folder.rglob("*.*") if JPEG in file.read_bytes()}


def test_a_report_can_be_written_again_without_its_pictures(ifckt, finished, tmp_path):
    run = shutil.copytree(finished.output, tmp_path / "run")
    assert {name.rpartition("/")[2] for name in with_pictures(run)} == {"report.html", "evidence.json"}
    assert ifckt("report", run, "--no-pictures").status == 0
    assert "report.html" not in with_pictures(run)


def test_a_run_without_pictures_stores_none_for_its_report(ifckt, smoke, tmp_path):
    settings = [f"{key}={value}" for key, value in (smoke | {"output": tmp_path}).items()]
    assert ifckt("adapt", *settings, "--no-pictures").status == 0
    assert (tmp_path / "report.html").is_file() and not with_pictures(tmp_path)
