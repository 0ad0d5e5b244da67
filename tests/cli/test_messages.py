"""``--help``, ``--version``, and how much is printed."""

import logging
from typing import get_args

import pytest

from ifckt_ray.config.schema import Preset
from ifckt_ray.runs.formats import __version__
from tests.helpers import assignments


def test_the_version_and_the_help_with_presets_and_keys(ifckt):
    assert ifckt("--version").out == ifckt("tune", "--version").out == f"ifckt {__version__}\n"
    text = ifckt("adapt", "--help").out
    assert all(word in text for word in (*get_args(Preset), "target_validation", "--quiet", "--replace"))


@pytest.mark.parametrize(
    ("before", "after", "stages", "small_steps"),
    [([], [], True, False), (["--verbose"], [], True, True), ([], ["--quiet"], False, False)],
)
def test_how_much_is_printed(ifckt, smoke, tmp_path, before, after, stages, small_steps):
    outcome = ifckt(*before, "adapt", *assignments(smoke), f"output={tmp_path}", *after)
    assert ("stage II: 4/4" in outcome.err, "scoring on the source" in outcome.err) == (stages, small_steps)
    assert "Model:" in outcome.out and "Warning: " in ifckt("evaluate", tmp_path, smoke["target"], "--quiet").err


def test_a_program_sets_the_level_and_gets_the_records(adapt, caplog, capsys):
    with caplog.at_level(logging.WARNING, "ifckt_ray"):
        adapt()
    assert not capsys.readouterr().err
    with caplog.at_level(logging.INFO, "ifckt_ray"):
        adapt()
    assert "holds this model" in caplog.text and "holds this model" in capsys.readouterr().err
