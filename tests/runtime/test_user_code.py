"""Objectives, teachers and judges as `module:Class`. The classes are the examples of docs/extending.md."""

import importlib
import re
import sys

import pytest

from ifckt_ray import UserError, load_counter, run_search
from ifckt_ray.runs.folder import RunFolder
from ifckt_ray.runs.user_code import UserClass
from ifckt_ray.utils import Location
from tests.helpers import ROOT, assignments, metrics, same_weights

PAGE = (ROOT / "docs/extending.md").read_text("utf-8")
EXAMPLES = "\n".join(re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL))
NAMED = dict(re.findall(r"([\w.]+)=(mine:\w+)", PAGE))


@pytest.fixture
def write(tmp_path, monkeypatch):
    """Write a module into the working folder, which is not on Python's path."""
    monkeypatch.chdir(tmp_path)

    def write(text, name="mine.py"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text, "utf-8")

    write(EXAMPLES)
    return write


def frame_scores(result):
    return RunFolder(Location.of(result.output)).evidence().frame_scores


def test_the_manuals_command_uses_all_three_and_its_model_needs_none(ifckt, smoke, finished, scenes, write, tmp_path):
    assert len(NAMED) == 3
    write(EXAMPLES.replace("(Teacher):", "(Teacher):\n    leads = True"))  # it finds fewer than the random counters
    result = ifckt("adapt", *assignments(smoke | NAMED | {"output": "run"}), "--json").json()
    assert result["score"]["teachers_mean_count"] < finished.score.teachers_mean_count
    score, rows = result["score"], RunFolder(Location.of("run")).metrics()
    assert ["sparsity" in row for row in rows] == [False] * 4 + [True] * 2
    assert score["judge"] == "mine:TotalError" and score["value"] == pytest.approx(score["teachers_mae"], rel=1e-4)
    write("raise SystemExit('imported')")
    assert load_counter("run").count(next(scenes.glob("dusk/test/*.png"))) > 0
    assert ifckt("report", "run").status == 0 and "mine" not in sys.modules


def test_a_changed_objective_reuses_only_the_stages_before_it(adapt, write, tmp_path):
    code = """
from ifckt_ray import Alignment
class Own(Alignment):
    term_weights = {"size": 1}
    def forward(self, batch, step):
        from .sizes import FACTOR
        return super().forward(batch, step) | {"size": FACTOR * self.network(batch["target_images"]).mean()}
class Other(Own):
    term_weights = {"size": 2}
"""
    write(code, "losses/own.py"), write("FACTOR = 1", "losses/sizes.py")
    settings = {"cache": tmp_path / "cache", "method.stage1_objective": "losses.own:Own"}
    first = adapt(settings)
    write("FACTOR = 1  # a comment", "losses/sizes.py")
    assert adapt(settings, "again").reused_steps == 8
    assert adapt(settings | {"method.stage1_objective": "losses.own:Other"}, "other").reused_steps == 4
    write("FACTOR = 9", "losses/sizes.py")
    with pytest.raises(UserError, match=r"the code of losses\.own:Own changed"):
        adapt(settings)
    changed = adapt(settings, "changed")
    assert changed.reused_steps == 4 and not same_weights(changed, first)


def test_a_cached_stage_does_not_bring_the_critic_of_another_objective(adapt, write, tmp_path):
    code = """
import torch
from ifckt_ray import Distillation
class Own(Distillation):
    @classmethod
    def build_critics(cls, cfg):
        return {"own": torch.nn.Linear(WIDTH, 1)}
"""
    for width, reused in (("2", 0), ("3", 8)):
        write(code.replace("WIDTH", width))
        assert adapt({"cache": tmp_path / "cache", "method.stage2_objective": "mine:Own"}, width).reused_steps == reused


def test_the_warm_ups_objective_trains_the_unadapted_model_but_no_teacher(adapt, finished, write):
    write("from ifckt_ray import SourceOnly\nclass Idle(SourceOnly):\n    term_weights = {'density': 0}")
    result = adapt({"method.warmup_objective": "mine:Idle", "method.variant": "no-adapt"})
    longer = adapt({"method.warmup_objective": "mine:Idle", "method.variant": "no-adapt", "train.stage2_steps": 2}, "b")
    assert same_weights(result, longer) and {row["gradient_norm"] for row in metrics(result)} == {0}
    assert result.score.teachers_mean_count == finished.score.teachers_mean_count


def test_a_changed_teacher_labels_again_even_if_the_script_has_imported_it(adapt, write, tmp_path, monkeypatch):
    code = """
from ifckt_ray import Sighting, Teacher
class Fixed(Teacher):
    def look(self, camera, frame):
        return Sighting(density=[[PEOPLE]])
"""
    write(code.replace("PEOPLE", "900"))
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setitem(sys.modules, "mine", imported := importlib.import_module("mine"))
    settings = {"source": None, "teacher.extra": "mine:Fixed", "teacher.scenery": False, "cache": tmp_path / "cache"}
    try:
        assert adapt(settings).score.teachers_mean_count == pytest.approx(900, rel=1e-3)
        write(code.replace("PEOPLE", "800"))
        changed = adapt(settings, "changed")
        assert changed.score.teachers_mean_count == pytest.approx(800, rel=1e-3) and changed.reused_steps == 0
        assert sys.modules["mine"] is imported
    finally:
        monkeypatch.undo()
        del sys.modules["mine"]


def test_a_changed_judge_scores_again_and_trains_nothing(adapt, finished, write, steps):
    code = "from ifckt_ray import Judge\nclass Own(Judge):\n    def score(self, frame):\n        return {}"
    write(code.format("frame.counter.count(frame.image, camera=frame.camera)"))
    first = adapt({"score.judge": "mine:Own"})
    assert first.score.value == pytest.approx(first.score.target_mean_count) and len(set(frame_scores(first))) == 4
    steps.clear()
    write(code.format(-7))
    assert adapt({"score.judge": "mine:Own"}).score.value == -7
    assert adapt().score == finished.score and steps == []


def test_a_search_compares_objectives_but_no_teachers_or_judges(smoke, write):
    settings = smoke | {"output": "search", "score.judge": "mine:TotalError", "search.early_stopping": False}
    result = run_search(settings, {"method.stage2_objective": {"grid": [None, "mine:Sparse"]}})
    tried = {trial.values["method.stage2_objective"]: trial.score for trial in result.trials}
    assert tried[None].value != tried["mine:Sparse"].value and result.score.judge == "mine:TotalError"
    for key in ("teacher.extra", "score.judge"):
        with pytest.raises(UserError, match="cannot be searched"):
            run_search(settings, {key: {"choice": [NAMED[key]]}})


@pytest.mark.parametrize(
    ("text", "name", "said"),
    [
        ("", "mine.py:Own", "should be module:Class"),
        ("", "mine.Own", "should be module:Class"),
        ("", "absent:Own", "no module absent"),
        ("", "__main__:Own", "Put the class in a file"),
        ("raise SystemExit('ran')", "mine:Own", "mine.py has no class Own"),
        ("class Own: pass", "mine:Own", "must be a subclass of ifckt_ray.Judge"),
        ("from ifckt_ray import Judge\nclass Own(Judge): pass", "mine:Own", "must define score"),
        ("class Own(", "mine:Own", "mine.py is not valid Python"),
        ("Own = 1\nimport absent", "mine:Own", "mine.py, line 2: ModuleNotFoundError: No module named 'absent'"),
    ],
)
def test_a_class_that_cannot_serve_is_refused_before_anything_is_written(
    ifckt, smoke, write, tmp_path, text, name, said
):
    write(text)
    refusal = ifckt("adapt", *assignments(smoke | {"output": "run", "score.judge": name})).refusal()
    assert "score.judge: " in refusal and said in refusal and not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("key", "old", "new", "said"),
    [
        ("teacher.extra", "moved / 2000", "1 / 0", r"mine.py, line \d+: ZeroDivisionError"),
        ("teacher.extra", "density=moved / 2000", "boxes=[[10, 10, 50, 90, 1]]", "as fractions of the frame"),
        ("teacher.extra", "moved / 2000", "moved / 2000 if frame % 2 else None", "only some frames"),
        ("method.stage2_objective", '"sparsity": 0.1', "", "add sparsity to its term_weights"),
        ("method.stage2_objective", ".abs()", ".absent()", r"mine.py, line \d+: AttributeError"),
        ("score.judge", "return abs(", "print(", "must return a number"),
    ],
)
def test_a_mistake_within_a_class_is_named(adapt, write, key, old, new, said):
    write(EXAMPLES.replace(old, new))
    with pytest.raises(UserError, match=said):
        adapt({key: NAMED[key]})


def test_a_module_as_windows_saves_it_is_the_same_code(write, tmp_path):
    plain = UserClass.read("mine:Sparse").digest
    (tmp_path / "mine.py").write_bytes(EXAMPLES.replace("\n", "\r\n").encode("utf-8-sig"))
    assert UserClass.read("mine:Sparse").digest == plain
