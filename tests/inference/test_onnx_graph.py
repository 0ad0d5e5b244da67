"""The whole graph, as another program runs it, against `Counter` around the same network."""

import numpy as np
import onnxruntime
import pytest
from PIL import Image

from ifckt_ray import UserError, load_counter
from ifckt_ray.runs.appearance import Appearance, Look
from ifckt_ray.runs.calibration import Calibration, Camera
from ifckt_ray.runs.correction import Fit
from ifckt_ray.runs.scales import CameraScale
from tests.inference.toy_onnx import toy_onnx

SIZES = [(1, 1), (8, 8), (101, 77), (256, 9), (150, 256), (301, 203), (9, 1100), (512, 129), (131, 512)]
KINDS = pytest.mark.parametrize("kind", [{}, {"cell": 16}, {"light": True}], ids=["trained", "frozen", "light"])


def noise(size, seed=0):
    return Image.fromarray(np.random.default_rng(seed).integers(0, 256, (size[1], size[0], 3), dtype=np.uint8))


def scaled(name, size, scale, view=0):
    appearance = Appearance.of([Look.of(noise(size or (64, 48), view))] * 3)
    return CameraScale(name=name, size=size, scale=scale, appearance=appearance)


def calibrated(camera, factor, name=None):
    fit = Fit(factor=factor, span=[0, 1000], margin=1, level=0.9, frames=12)
    return Camera(name=name or camera.name, appearance=camera.appearance, fit=fit)


def by_graph(file, image):
    count, density = onnxruntime.InferenceSession(file).run(None, {"image": np.asarray(image)})
    assert count.shape == () and count == pytest.approx(density.sum(), rel=1e-5)
    return density


def assert_same(file, image):
    """A cell of noise shows a wrong filter or a shift at once. One pixel that is off by a level is 6e-5 of a person."""
    np.testing.assert_allclose(by_graph(file, image), load_counter(file).density(image), rtol=1e-4, atol=1.5e-3)


@KINDS
@pytest.mark.parametrize("scale", [0.3, 0.8, 1, 1.6])
def test_the_graph_gives_the_counters_map_at_any_size(tmp_path, scale, kind):
    file = toy_onnx(tmp_path / "a.onnx", scale=scale, gain=1.3, gain_span=[50, 100], **kind)
    for size in SIZES:
        assert_same(file, noise(size))


@KINDS
def test_the_graph_knows_cameras_by_their_size(tmp_path, kind, caplog):
    cameras = [scaled("a", (101, 77), 0.5), scaled("b", (77, 101), 1), scaled("c", (120, 77), 2)]
    file = toy_onnx(tmp_path / "a.onnx", scale=0.7, cameras=[*cameras, scaled("d", (640, 360), 0.9)], **kind)
    assert not caplog.text
    for size in [(101, 77), (77, 101), (120, 77), (640, 360), (101, 101)]:
        assert_same(file, noise(size, seed=5))


def test_a_cameras_size_that_the_cap_cuts_at_half_a_pixel_is_rounded_as_counter_does(tmp_path):
    assert round(300 * (114 / 400)) != round(300 * 114 / 400)
    assert_same(toy_onnx(tmp_path / "a.onnx", max_size=114, cameras=[scaled("a", (400, 300), 1)]), noise((400, 300)))


def test_cameras_of_one_size_are_told_apart_by_the_engine_and_by_the_option(tmp_path, caplog):
    near, far = scaled("near", (96, 64), 0.5, view=1), scaled("far", (96, 64), 2, view=2)
    model = {"scale": 0.5, "cameras": [near, far]}
    both, image = toy_onnx(tmp_path / "both.onnx", **model), noise((96, 64), 2)
    assert "counts far at the scale of another camera" in caplog.text and "--camera" in caplog.text
    assert_same(both, noise((96, 64), 1))
    assert load_counter(both).count(image) == pytest.approx(16 * by_graph(both, image).sum(), rel=0.01)
    caplog.clear()
    assert_same(toy_onnx(tmp_path / "far.onnx", "far", **model), image)
    assert not caplog.text
    with pytest.raises(UserError, match=r"--camera.*one of near, far"):
        toy_onnx(tmp_path / "gate.onnx", "gate", **model)


@pytest.mark.parametrize(("factors", "camera", "applied"), [
    ((2, 2), None, 2), ((2, 3), None, 1), ((2,), None, 1), ((2, 3), "b", 3), ((2, 3), "counted-b", 3), ((2,), "b", 1)
])  # fmt: skip
def test_the_graph_corrects_only_if_that_holds_for_all_its_cameras(tmp_path, caplog, factors, camera, applied):
    cameras, image = [scaled("a", (96, 64), 1, view=1), scaled("b", (96, 64), 1, view=2)], noise((96, 64), 2)
    fits = [calibrated(one, factor, f"counted-{one.name}") for one, factor in zip(cameras, factors, strict=False)]
    file = toy_onnx(tmp_path / "a.onnx", camera, cameras=cameras, calibration=Calibration.of(fits))
    assert ("corrects no count" in caplog.text) == (applied == 1)
    raw = np.mean(image) / 255 * 96
    assert by_graph(file, image).sum() == pytest.approx(applied * raw, rel=1e-4)
    estimate = load_counter(file).estimate(image)
    assert estimate.people == pytest.approx((*factors, 1)[1] * raw, rel=1e-4)
    assert (estimate.range is None) == (len(factors) == 1)
