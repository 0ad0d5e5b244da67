import re

import pytest

from tests.helpers import python


@pytest.mark.ray
def test_the_demo_beats_the_unadapted_model_on_an_embedded_cluster(tmp_path):
    outcome = python("-m", "ifckt_ray", "demo", "--output", tmp_path)
    assert outcome.status == 0 and "Starting Ray on this machine" in outcome.err, outcome.err
    model, unadapted = map(float, re.search(r"MAE: +([\d.]+) .* against ([\d.]+)", outcome.out).groups())
    assert model < 0.7 * unadapted and "Best:   trial" in outcome.out
