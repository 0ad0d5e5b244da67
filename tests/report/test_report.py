"""What a run leaves to look at."""

import html
import re
import shlex
from pathlib import Path

import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from ifckt_ray import load_counter
from ifckt_ray.report import plots
from ifckt_ray.runs.folder import RunFolder
from ifckt_ray.utils import Location
from tests.helpers import interrupt_at, metrics, picture


def test_a_runs_report_stands_alone_with_its_verdict_pictures_and_command(
    ifckt, adapt, scenes, real_figures, monkeypatch
):
    for name, function in real_figures.items():
        monkeypatch.setattr(plots, name, function)
    result = adapt({"score.unadapted": True, "target_validation": scenes / "dusk"}, "it's $HOME; <b>")
    page = Path(result.output, "report.html").read_text()
    assert page.index(f"{result.adapted_score.value:.3f} against the unadapted") < page.index("<img")
    assert page.index(f"image, against {result.unadapted_score.target_mean_count:.1f}.") < page.index("<img")
    assert {source[:11] for source in re.findall(r'(?:src|href)="([^"]*)"', page)} == {"data:image/", "data:,"}
    captions = re.findall(r'alt="([^"]*)"', html.unescape(page))
    assert [captions.count(f"{whose} model's heat map") for whose in ("The unadapted", "The adapted")] == [4, 4]
    assert captions.count("A target image") == 4 + 2 and {"Labelled target frames", "pseudo label"} < set(captions)
    predicted, true = zip(*RunFolder(Location.of(result.output)).evidence().target_counts, strict=True)
    assert sum(abs(p - t) for p, t in zip(predicted, true, strict=True)) / 8 == pytest.approx(result.score.value)

    _, *arguments = shlex.split(html.unescape(re.search(r"<pre>(ifckt adapt .*?)</pre>", page)[1]))
    again = ifckt(*arguments, "--json").json()["model_path"]
    assert again != result.model_path
    assert load_counter(again).count(picture()) == load_counter(result.model_path).count(picture())


def test_tensorboard_reads_each_row_once_after_an_interruption(adapt, monkeypatch):
    with interrupt_at(monkeypatch, 7):
        adapt()
    result = adapt()
    events = EventAccumulator(f"{result.output}/tensorboard").Reload().Scalars("density")
    assert [(e.step, e.value) for e in events] == [(r["step"], pytest.approx(r["density"])) for r in metrics(result)]
