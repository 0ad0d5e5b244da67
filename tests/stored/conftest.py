import json
import tarfile
from pathlib import Path

import pytest


@pytest.fixture
def stored(request, tmp_path):
    """What the test module's `RELEASE` wrote, in the place of `make.ROOT`."""
    with tarfile.open(Path(__file__).with_name(f"{request.module.RELEASE}.tar.xz")) as archive:
        archive.extractall(tmp_path / "stored", filter="data")
    return tmp_path / "stored"


@pytest.fixture
def old_counts(stored):
    """Other processors round otherwise. Any two of the stored models differ by far more."""
    counts = json.loads((stored / "counts.json").read_text())
    return {name: pytest.approx(values, rel=2e-5) for name, values in counts.items()}
