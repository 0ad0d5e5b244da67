from pathlib import Path

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from ifckt_ray import Config, UserError
from ifckt_ray.config import load_config
from ifckt_ray.config.schema import Section
from ifckt_ray.config.settings import declared_settings
from tests.helpers import assignments, python


def from_text(tmp_path, text, *settings):
    (tmp_path / "c.yaml").write_bytes(text.encode())
    return load_config(tmp_path / "c.yaml", settings)


@pytest.mark.parametrize("preset", ["paper", "gpu", "cpu", "smoke"])
def test_every_preset_starts_from_the_papers_values(preset):
    method = Config(preset=preset).method
    assert (method.gamma1, method.gamma2, method.gamma3, method.lambda_, method.N, method.K) == (1, 0.3, 1, 0.74, 3, 3)
    assert method.variant == "ifckt-plus"


def test_precedence_is_defaults_preset_file_command_line(tmp_path):
    cfg = from_text(tmp_path, "preset: smoke\ndata: {crop: 96}\ntrain: {batch_size: 6}", "train.batch_size=2")
    assert (cfg.data.sigma, cfg.data.max_size, cfg.data.crop, cfg.train.batch_size) == (8, 256, 96, 2)


def test_a_config_a_dict_and_a_file_mean_the_same(tmp_path):
    nested = {"preset": "smoke", "source": Path("a"), "method": {"lambda": 0.5}}
    from_file = from_text(tmp_path, "\ufeffpreset: smoke\r\nsource: a\r\nmethod.lambda: 0.5\r\ntrain:\r\n")
    assert load_config(nested) == load_config(Config(**nested)) == from_file


def test_yaml_scalars_are_read_as_their_key_needs(tmp_path):
    cfg = from_text(tmp_path, "train: {lr: 1e-6}\nsource: 010\ntarget: no\noutput: 2026-01-01\nscore: {guard: no}")
    assert (cfg.train.lr, cfg.source, cfg.target, cfg.output) == (1e-6, "010", "no", "2026-01-01")
    assert cfg.score.guard is False


def test_command_line_text_stays_text():
    cfg = load_config({}, ["source=[a] b=c: #d", "model.encoder_strides=8,16", "train.clip_norm=null"])
    assert (cfg.source, cfg.model.encoder_strides, cfg.train.clip_norm) == ("[a] b=c: #d", (8, 16), None)


@given(st.floats(0, 1e6), st.floats(0, 1), st.integers(1, 6), st.text(min_size=1).filter(lambda text: text != "null"))
def test_settings_survive_the_command_line_and_a_saved_config(tmp_path_factory, gamma, share, scales, path):
    settings = {"method.gamma1": gamma, "method.lambda": share, "method.N": scales, "source": path}
    cfg = load_config({}, assignments(settings))
    assert settings.items() <= cfg.flat().items()
    assert from_text(tmp_path_factory.getbasetemp(), yaml.safe_dump(cfg.model_dump(mode="json"))).flat() == cfg.flat()


def test_all_mistakes_are_listed_at_once(ifckt):
    message = ifckt("adapt", "source=a", "target=b", "method.gama1=1", "method.N=0", "λ=0.5", "seed=x").refusal()
    for expected in ("output: missing", "nearest is method.gamma1", "method.N: ", "nearest is method.lambda", "seed: "):
        assert expected in message


@pytest.mark.parametrize(
    ("typed", "hint"),
    [
        ("epochs", "train.warmup_steps"),
        ("train.learning_rate", "train.lr"),
        ("backbone", "model.encoder"),
        ("colour", "lists the keys"),
    ],
)
def test_a_suggestion_is_near_in_meaning_or_there_is_none(typed, hint):
    with pytest.raises(UserError, match=f"{hint}$"):
        load_config({typed: 1})


def test_a_setting_must_declare_what_it_affects():
    class Forgetful(Section):
        rate: float = 1

    with pytest.raises(AssertionError, match="declare rate with setting"):
        declared_settings(Forgetful)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("seed: 1\nseed: 2", "line 2: seed is given twice"),
        ("method.N: 1\nmethod: {N: 2}", "method.N is given twice"),
        ("seed: [1", "not valid YAML"),
        ("seed:1", "space after each colon"),
        ("method: 3", "a section takes no value"),
        ("train: {lr: .nan}", "train.lr"),
        ("seed: !!python/object/apply:os.getpid []", "not valid YAML"),
        ("a: " + "[" * 40 + "]" * 40, "32 levels"),
        ("a: &a [*a]", "32 levels"),
        ("#" * (1 << 20) + "\n", "limit"),
        ("a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(9)), "limit"),
    ],
    ids=lambda text: text[:20],
)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, text, expected):
    with pytest.raises(UserError, match=expected):
        from_text(tmp_path, text)


def test_importing_help_and_a_config_mistake_load_neither_torch_nor_ray():
    script = """
import sys
from contextlib import suppress
from ifckt_ray.cli import main
for arguments in (["--help"], ["adapt", "nonsense=1"], ["tune", "nonsense=1"]):
    with suppress(SystemExit):
        main(arguments)
print(sorted({"torch", "ray"} & sys.modules.keys()))
"""
    outcome = python("-c", script)
    assert outcome.err.count("nonsense: unknown key") == 2 and outcome.out.endswith("[]\n")
