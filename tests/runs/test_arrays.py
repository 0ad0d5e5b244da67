import importlib
import shutil
import sys

import numpy as np
import pytest

from ifckt_ray.runs import code_version
from ifckt_ray.runs.arrays import ArrayStore
from ifckt_ray.teaching import scale
from ifckt_ray.utils import Location
from tests.helpers import FROM_SCRATCH, same_weights, taught_job


def zero_the_data(file):
    content = file.read_bytes()
    start = 8 + int.from_bytes(content[:8], "little")
    file.write_bytes(content[:start] + bytes(len(content) - start))


def flip_a_bit(file):
    content = bytearray(file.read_bytes())
    content[-9] ^= 1
    file.write_bytes(content)


def change_the_type(file):
    file.write_bytes(file.read_bytes().replace(b'"F32"', b'"I32"'))


def cut(file):
    file.write_bytes(file.read_bytes()[:-1])


@pytest.mark.parametrize("damage", [zero_the_data, flip_a_bit, change_the_type, cut])
def test_a_damaged_array_is_computed_again_and_mended(tmp_path, damage):
    store, calls = ArrayStore(Location.of(tmp_path)), []

    def compute():
        calls.append(1)
        return {"values": np.arange(1, 9, dtype=np.float32)}

    store.get("key", compute)
    damage(*tmp_path.iterdir())
    assert [store.get("key", compute)["values"].tolist() for _ in range(2)] == [list(range(1, 9))] * 2
    assert len(calls) == 2


def test_one_file_cannot_stand_in_for_another(tmp_path):
    store = ArrayStore(Location.of(tmp_path))

    def both():
        return [store.get(n, lambda n=n: {"values": np.array([n])})["values"].item() for n in (1, 2)]

    both()
    shutil.copy(*tmp_path.iterdir())
    assert both() == [1, 2]


def test_zeroed_arrays_do_not_change_a_run(adapt, tmp_path):
    settings = FROM_SCRATCH | {"cache": tmp_path / "cache"}
    first = adapt(settings, "first")
    for file in (tmp_path / "cache").glob("*.pt"):
        file.unlink()
    for file in tmp_path.glob("cache/*/*.safetensors"):
        zero_the_data(file)
    assert same_weights(adapt(settings, "second"), first)


def test_a_changed_constant_gives_new_pseudo_labels(smoke, monkeypatch, tmp_path):
    settings = smoke | {"output": tmp_path}
    before = taught_job(settings).pseudo_labels
    monkeypatch.setattr(scale, "MIN_SCALE", 1.25)
    after = taught_job(settings).pseudo_labels
    assert (before.scales.scale, after.scales.scale) == (1, 1.25)
    assert before.scored.density(0).sum() != after.scored.density(0).sum()


def test_a_key_follows_the_code_that_a_module_imports_but_not_its_comments(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(code_version, "_COMPUTING", ("toy_",))
    (tmp_path / "toy_user.py").write_text("from toy_helper import double\n")

    def version(helper):
        (tmp_path / "toy_helper.py").write_text(helper)
        for name in ("toy_helper", "toy_user"):
            monkeypatch.delitem(sys.modules, name, raising=False)
        importlib.invalidate_caches()
        importlib.import_module("toy_user")
        code_version._code_and_constants.cache_clear()
        return code_version.code_version("toy_user")

    plain = version("def double(x):\n    return 2 * x\n")
    assert version('def double(x):\n    """Twice."""\n    return 2 * x  # exact\n') == plain
    assert version("def double(x):\n    return 3.0 * x\n") != plain
