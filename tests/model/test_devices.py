"""Where a command counts, and what it says when the device or its memory fails."""

import numpy as np
import pytest
import torch
from PIL import ImageFile

from ifckt_ray import UserError, load_counter
from ifckt_ray.model.devices import counting_device
from ifckt_ray.model.network import Network
from ifckt_ray.utils import IfcktError
from tests.helpers import picture
from tests.pretend_cuda import FULL, NO_KERNELS, pretend_cuda


@pytest.fixture(params=["predict", "evaluate", "label", "calibrate"])
def command(request, finished, scenes, tmp_path):
    """A command that counts, and writes into `tmp_path`."""
    rest = {
        "predict": ["--csv", tmp_path / "counts.csv"],
        "evaluate": ["--csv", tmp_path / "errors.csv"],
        "label": [tmp_path / "labels", "--frames", 2],
        "calibrate": [tmp_path / "new.safetensors", "--level", 0.8],
    }
    return [request.param, finished.output, scenes / "dusk", *rest[request.param]]


def test_a_gpu_without_kernels_is_named_and_the_cpu_counts(ifckt, command):
    with pretend_cuda(NO_KERNELS) as cuda:
        outcome = ifckt(*command)
    assert outcome.status == 0 and cuda.convolutions[None]
    assert outcome.err.count("no kernel image") == outcome.err.count("Counting on the CPU instead") == 1


def test_a_named_gpu_that_does_not_work_is_refused(ifckt, command, tmp_path):
    with pretend_cuda(NO_KERNELS):
        assert "give --device cpu" in ifckt(*command, "--device", "cuda").refusal()


@pytest.mark.parametrize(("device", "used"), [(None, 1), ("cuda:2", 2), ("cpu", None)])
def test_the_first_gpu_that_works_counts_unless_another_device_is_named(finished, capsys, device, used):
    expected = load_counter(finished.output, "cpu").count(picture())
    with pretend_cuda(FULL, None, None) as cuda:
        assert load_counter(finished.output, device).count(picture()) == pytest.approx(expected)
    assert set(+cuda.convolutions) == {used} and "instead" not in capsys.readouterr().err


@pytest.mark.parametrize(
    ("device", "said"),
    [
        ("gpu", "Give cpu, cuda or cuda:N"),
        ("", "no such device"),
        ("cuda:-1", "no such device"),
        ("cuda:1", "this machine has 1 GPU"),
        ("meta", "cannot compute on meta"),
    ],
)
def test_a_wrong_device_is_a_users_mistake(device, said):
    with pretend_cuda(None), pytest.raises(UserError, match=f"--device {device}: .*{said}"):
        counting_device(device)


def test_a_refused_device_loses_no_table_even_with_replace(ifckt, finished, scenes, tmp_path):
    (table := tmp_path / "counts.csv").write_text("path,count\nearlier.jpg,3\n")
    outcome = ifckt("predict", finished.output, scenes / "dusk/test", "--csv", table, "--replace", "--device", "gpu")
    assert "no such device" in outcome.refusal() and table.read_text() == "path,count\nearlier.jpg,3\n"


def too_large(network, images):
    """Make torch's own allocator fail."""
    return torch.empty(2**62, dtype=torch.uint8)


def test_too_little_memory_is_named_by_every_command(ifckt, command, monkeypatch):
    monkeypatch.setattr(Network, "forward", too_large)
    said = ifckt(*command, "--device", "cpu").refusal()
    assert "too little memory to count an image of" in said and "Close other programs" in said


def test_predict_goes_on_after_an_image_that_does_not_fit_the_gpu(ifckt, finished, tmp_path, monkeypatch):
    def forward(network, images, real=Network.forward):
        if images.shape[2] > 100:
            raise FULL
        return real(network, images)

    picture(tmp_path / "a.png", size=(200, 150))
    picture(tmp_path / "b.png")
    monkeypatch.setattr(Network, "forward", forward)
    with pretend_cuda(None):
        outcome = ifckt("predict", finished.output, tmp_path)
    assert "a.png: There is too little GPU memory to count an image of 200 x 150 pixels" in outcome.refusal()
    assert "--device cpu" in outcome.err and "b.png" in outcome.out and "a.png" not in outcome.out


def test_too_little_memory_to_decode_is_not_called_damage(finished, tmp_path, monkeypatch):
    picture(tmp_path / "a.png")
    counter = load_counter(finished.output)
    monkeypatch.setattr(ImageFile.ImageFile, "load_prepare", lambda image: np.empty(2**62, np.uint8))
    with pytest.raises(UserError, match="too little memory to decode the image"):
        counter.count(tmp_path / "a.png")


def test_too_little_memory_to_decode_is_named_by_every_command(ifckt, command, monkeypatch):
    monkeypatch.setattr(ImageFile.ImageFile, "load_prepare", lambda image: np.empty(2**62, np.uint8))
    said = ifckt(*command).refusal()
    assert "too little memory" in said and "Close other programs" in said and "damaged" not in said


def test_predict_goes_on_after_an_image_that_is_too_large_to_decode(ifckt, finished, tmp_path, monkeypatch):
    def load_prepare(image, real=ImageFile.ImageFile.load_prepare):
        return np.empty(2**62, np.uint8) if image.width > 100 else real(image)

    picture(tmp_path / "a.png", size=(200, 150))
    picture(tmp_path / "b.png")
    monkeypatch.setattr(ImageFile.ImageFile, "load_prepare", load_prepare)
    outcome = ifckt("predict", finished.output, tmp_path)
    assert "a.png: There is too little memory to decode it" in outcome.refusal() and "b.png" in outcome.out


def test_training_that_counts_an_image_gives_its_own_advice(adapt, monkeypatch):
    monkeypatch.setattr("ifckt_ray.inference.engines.density.Density.forward", too_large)
    with pytest.raises(IfcktError, match="A worker ran out of memory"):
        adapt()
