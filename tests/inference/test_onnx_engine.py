"""An ONNX file, wherever a model counts."""

import pickle
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from onnx import TensorProto, helper

from ifckt_ray import UserError, load_counter
from ifckt_ray.inference.engines import onnx_sessions, open_engine
from ifckt_ray.inference.resampling import resize
from ifckt_ray.model.onnx_file import OnnxSpec, onnx_bytes
from ifckt_ray.utils import Location
from tests.helpers import picture
from tests.inference.toy_onnx import toy_onnx

BATCH = np.random.default_rng(0).integers(0, 256, (4, 40, 56, 3), dtype=np.uint8)


@pytest.fixture
def model(tmp_path):
    return toy_onnx(tmp_path / "toy.onnx")


@pytest.fixture
def engine(model):
    return open_engine(Location.of(model))


def test_it_can_be_sent_to_another_machine_and_counts_batches_and_from_threads(engine):
    engine = pickle.loads(pickle.dumps(engine)).to(None, threads=2)
    wanted = BATCH.reshape(4, 5, 8, 7, 8, 3).mean((2, 4, 5)) / 255
    np.testing.assert_allclose(engine.densities(BATCH), wanted, rtol=1e-5)
    with ThreadPoolExecutor(4) as threads:
        np.testing.assert_allclose(list(threads.map(engine.density, BATCH[:, ::-1])), wanted[:, ::-1], rtol=1e-5)


@pytest.mark.parametrize("size", [(40, 56), (80, 112), (64, 96), (48, 48), (131, 177)])
def test_it_enlarges_as_torch_does(engine, size):
    found, wanted = engine.to("cpu").resize(BATCH[0], *size), resize(torch.tensor(BATCH[:1]), *size)[0].numpy()
    apart = np.abs(found.astype(int) - wanted)
    assert found.dtype == np.uint8 and apart.max() <= 1 and apart.mean() < 0.02  # only halves may round either way


def test_the_models_digest_and_warnings_come_with_the_file(ifckt, tmp_path):
    file = toy_onnx(tmp_path / "a.ONNX", facts={"preset": "smoke", "warning": "It sees nobody."})
    picture(tmp_path / "a.png")
    outcome = ifckt("predict", file, tmp_path / "a.png", "--csv", tmp_path / "a.csv")
    assert outcome.status == 0 and "smoke preset" in outcome.err and "It sees nobody." in outcome.err
    assert "ab" * 6 in (tmp_path / "a.csv").read_text()


def test_commands_that_need_the_weights_say_what_to_give(ifckt, model, scenes, tmp_path):
    data = f"target={scenes / 'dusk'}", f"output={tmp_path / 'run'}", "preset=smoke", "runtime=local"
    for command in (
        ("export", model, tmp_path / "b.onnx"),
        ("calibrate", model, scenes / "dusk", tmp_path / "b.safetensors"),
        ("adapt", *data, f"init={model}"),
        ("adapt", model, *data),
    ):
        assert "Give the run or the model.safetensors" in ifckt(*command).refusal(), command


def with_other_weights(model):
    model.graph.initializer[-2].float_data[0] += 1


def with_other_settings(model):
    (counting,) = (one for one in model.metadata_props if one.key == "counting")
    counting.value = counting.value.replace("256", "257")


def without_metadata(model):
    del model.metadata_props[:]


@pytest.mark.parametrize("change", [with_other_weights, with_other_settings, without_metadata])
def test_a_changed_or_foreign_file_is_refused(model, change):
    change(graph := onnx.load(model))
    model.write_bytes(graph.SerializeToString())
    with pytest.raises(UserError, match=r"toy\.onnx is damaged.*export the model again"):
        load_counter(model)


def test_a_cut_or_empty_file_is_refused(model):
    content = model.read_bytes()
    for damaged in (b"", b"<html>404</html>", content[: len(content) // 2], content[:-9], content[9:]):
        model.write_bytes(damaged)
        with pytest.raises(UserError, match=r"toy\.onnx is damaged"):
            load_counter(model)


@pytest.mark.parametrize("place", ["weights", "branch", "operator", "unknown operator"])
def test_a_file_with_a_right_checksum_still_reads_no_other_file(model, tmp_path, monkeypatch, place):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "other").write_bytes(np.float32(255).tobytes())
    outside = TensorProto(name="white", data_type=TensorProto.FLOAT, data_location=TensorProto.EXTERNAL)
    outside.external_data.add(key="location", value="other")
    whole = onnx.load(model)
    (pool,) = (node for node in whole.graph.node if node.op_type == "AveragePool")
    if place == "weights":
        whole.graph.initializer[-2].CopyFrom(outside)
    elif place == "branch":
        branch = helper.make_graph([helper.make_node("Constant", [], ["x"], value=outside)], "branch", [], [])
        pool.attribute.append(helper.make_attribute("then_branch", branch))
    else:
        pool.op_type, pool.domain = "EPContext", "com.microsoft" if place == "operator" else ""
    model.write_bytes(onnx_bytes(whole, OnnxSpec(max_size=256), (), {"sha256": "ab"}))
    cause = {"operator": "not part of ONNX", "unknown operator": "EPContext"}.get(place, "in another file")
    with pytest.raises(UserError, match=f"is damaged.*{cause}"):
        load_counter(model)


def test_a_gpu_that_onnx_runtime_lacks_names_what_to_install(engine, monkeypatch):
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: [onnx_sessions.CPU])
    with pytest.raises(UserError, match=r"--device cuda: .*onnxruntime-gpu.*--device cpu"):
        engine.to("cuda")
    with pytest.raises(UserError, match="no such device"):
        engine.to("gpu")
    assert engine.to(None, pytest.fail).batch_size == 1


@pytest.mark.parametrize("starts", [True, False])
def test_a_pretend_gpu_is_used_if_it_starts_and_is_never_left_silently(engine, monkeypatch, starts):
    asked, warnings, real = [], [], onnxruntime.InferenceSession

    def session(graph, options, providers, **settings):
        asked.append(providers[0])
        used = [onnx_sessions.CUDA] * (starts and len(providers) > 1) + [onnx_sessions.CPU]
        return SimpleNamespace(run=real(graph, options, providers[-1:]).run, get_providers=lambda: used)

    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: [onnx_sessions.CUDA, onnx_sessions.CPU])
    monkeypatch.setattr(onnxruntime, "preload_dlls", lambda: None)
    monkeypatch.setattr(onnxruntime, "InferenceSession", session)
    assert (engine.to(None, warnings.append).batch_size > 1) == starts != bool(warnings)
    assert engine.density(BATCH[0]).shape == (5, 7)
    asked.clear()
    if starts:
        engine.to("cuda:1")
    else:
        with pytest.raises(UserError, match="--device cuda:1: ONNX Runtime cannot compute on the GPU"):
            engine.to("cuda:1")
    assert asked[0][1]["device_id"] == 1


def test_too_little_memory_is_explained(model, monkeypatch):
    def too_large(*arguments):
        raise onnxruntime.capi.onnxruntime_pybind11_state.Fail("Failed to allocate memory for requested buffer")

    counter = load_counter(model)
    monkeypatch.setattr(onnxruntime.InferenceSession, "run", too_large)
    with pytest.raises(UserError, match="too little memory to count an image"):
        counter.count(picture())
