"""What a run leaves to look at."""

import html
import re
import shlex
import shutil
from pathlib import Path

import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from ifckt_ray import load_counter
from ifckt_ray.config import load_config
from ifckt_ray.report import plots
from ifckt_ray.report.next_steps import learning_command
from ifckt_ray.runs.folder import RunFolder
from ifckt_ray.utils import Location
from tests.helpers import commands_in, film, interrupt_at, metrics, pasted, picture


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
    assert captions.count("A target image") == 3 + 1 and {"Labelled target frames", "pseudo label"} < set(captions)
    predicted, true = zip(*RunFolder(Location.of(result.output)).evidence().target_counts, strict=True)
    assert sum(abs(p - t) for p, t in zip(predicted, true, strict=True)) / 8 == pytest.approx(result.score.value)

    _, *arguments = shlex.split(html.unescape(re.search(r"<pre>(ifckt adapt .*?)</pre>", page)[1]))
    again = ifckt(*arguments, "--json").json()["model_path"]
    assert again != result.model_path
    assert load_counter(again).count(picture()) == load_counter(result.model_path).count(picture())


def test_the_verdict_comes_first_and_the_next_commands_work_when_pasted(ifckt, adapt, scenes, tmp_path, browser):
    targets = [shutil.copytree(scenes / "dusk/train", tmp_path / 'a "b", [c] é'), film(tmp_path / "d.mp4", [0, 1000])]
    run = adapt({"target": targets, "method.graphs": False}, "it's $HOME;  <b>`x`").output
    page = browser.new_page(viewport={"width": 360, "height": 700})
    page.goto(Path(run, "report.html").as_uri())
    verdict, steps, heat_map = (page.locator(part).first.bounding_box()["y"] for part in (".verdict", "ol", "img"))
    assert verdict < steps < heat_map and page.evaluate("document.documentElement.scrollWidth") == 360
    train, label, learn, count, export = map(pasted, page.locator(".command").all_inner_texts())

    plan = ifckt(*train, "preset=smoke", "runtime=local", "score.unadapted=false", "--json").json()
    assert load_config(f"{plan['output']}/config.yaml").target == tuple(map(str, targets))
    assert ifckt(*label).status == 0
    names = [file.relative_to(label[-1]) for file in Path(label[-1]).glob("*/*.png")]
    Path(label[-1], "points.csv").write_text("image,x,y\n" + "".join(f"{name},9,9\n" for name in names))
    labelled = ifckt(*learn, "--json").json()
    assert len(ifckt(*count, "--json").json()) == 8 + 2 and ifckt(*export).status == 0
    assert labelled["trained_frames"] and Path(f"{run}.onnx").is_file() and Path(f"{run}-predicted.html").is_file()

    _, count, _ = map(pasted, commands_in(Path(labelled["output"], "report.html").read_text()))
    assert count[1] == labelled["output"] and len(ifckt(*count, "--json").json()) == 8 + 2


def test_a_target_that_predict_cannot_read_gets_no_command_to_count_it(finished):
    page = Path(finished.output, "report.html").read_text()
    assert [pasted(command)[0] for command in commands_in(page)] == ["adapt", "label", "adapt", "export"]
    assert f"URL after: ifckt predict {finished.output}<" in page


def test_outputs_of_a_run_at_the_top_of_a_bucket_stay_in_that_bucket(s3):
    bucket = Location.of(s3).parent
    assert learning_command(bucket, "labels")[-1] == f"output={bucket}/{bucket.name}-labelled"


def test_counts_are_in_the_captions_and_training_plots_are_folded_away(
    ifckt, finished, scenes, tmp_path, browser, real_figures, monkeypatch
):
    monkeypatch.setattr(plots, "losses", real_figures["losses"])
    run = shutil.copytree(finished.output, tmp_path / "run")
    assert ifckt("report", run).status == 0
    page = browser.new_page()
    page.goto((run / "report.html").as_uri())
    captions, counter = page.locator(".pairs figcaption").all_inner_texts(), load_counter(run)
    for caption in captions:
        assert caption.startswith(f"{counter.count(scenes / 'dusk' / caption.split()[-1]):.1f} people. ")
    assert captions and page.get_by_text("pseudo label", exact=True).is_hidden()
    page.get_by_text("Training plots").click()
    assert page.get_by_text("pseudo label", exact=True).is_visible()


def test_tensorboard_reads_each_row_once_after_an_interruption(adapt, monkeypatch):
    with interrupt_at(monkeypatch, 7):
        adapt()
    result = adapt()
    events = EventAccumulator(f"{result.output}/tensorboard").Reload().Scalars("density")
    assert [(e.step, e.value) for e in events] == [(r["step"], pytest.approx(r["density"])) for r in metrics(result)]
