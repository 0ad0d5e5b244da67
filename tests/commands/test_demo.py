import re

import pytest

from tests.helpers import python


@pytest.mark.ray
def test_the_demo_beats_a_constant_guess_on_an_embedded_cluster(tmp_path):
    outcome = python("-m", "ifckt_ray", "demo", "--output", tmp_path)
    assert outcome.status == 0 and "Starting Ray on this machine" in outcome.err, outcome.err
    model, constant = map(float, re.search(r"MAE: +([\d.]+) .* against ([\d.]+)", outcome.out).groups())
    assert model < constant / 2 and (tmp_path / "unadapted/model.safetensors").is_file()
