"""What a model file says of itself."""

import json
import re
from pathlib import Path

import pytest
import safetensors

from ifckt_ray import UserError, load_counter
from ifckt_ray.model.file import read_model, save_model
from ifckt_ray.utils import Location
from tests.helpers import TRAINED, assignments, picture


def test_it_says_how_it_was_made_and_names_no_path(finished):
    with safetensors.safe_open(finished.model_path, "pt") as file:
        text = file.metadata()["ifckt"]
    made = json.loads(text)["provenance"]
    assert (made["preset"], made["source"], made["target"]) == ("smoke", "day-shards", "dusk-shards")
    assert made["score"] == finished.score.model_dump(mode="json") and made["release"]
    assert "/" not in re.sub(r'"views": \[.*?\]', "", text)  # those are base64


@pytest.mark.parametrize(
    "damage",
    [
        lambda content: content[: len(content) // 2].ljust(len(content), b"\0"),
        lambda content: content[:-1] + bytes([content[-1] ^ 1]),
        lambda content: content.replace(b'max_size\\": 256', b'max_size\\": 257'),
        lambda content: content[:-1],
    ],
    ids=["half zeroed", "one bit", "the spec", "cut"],
)
def test_a_damaged_file_is_refused(finished, tmp_path, damage):
    (tmp_path / "a.safetensors").write_bytes(damage(Path(finished.model_path).read_bytes()))
    with pytest.raises(UserError, match=r"a\.safetensors is damaged"):
        load_counter(tmp_path / "a.safetensors")


@pytest.mark.parametrize("change", [{"normalise_maps": True}, {"flat_levels": 255}, {"tile": 64, "tile_margin": 0}])
def test_the_file_and_not_the_code_decides_how_it_counts(adapt, tmp_path, change):
    finished = adapt(TRAINED)
    model, image = read_model(Location.of(finished.model_path)), picture(size=(256, 256))
    model.network.spec = model.network.spec.model_copy(update=change)
    save_model(model.network, model.provenance, Location.of(tmp_path / "a"))
    assert load_counter(tmp_path / "a").count(image) != load_counter(finished.output).count(image)


@pytest.mark.parametrize("preset", ["smoke", "cpu"])
def test_a_smoke_model_says_so_wherever_it_counts(ifckt, smoke, finished, scenes, tmp_path, capsys, preset):
    model, file = read_model(Location.of(finished.model_path)), tmp_path / "a"
    save_model(model.network, model.provenance.model_copy(update={"preset": preset}), Location.of(file))
    load_counter(file)
    said = [capsys.readouterr().err]
    said += [ifckt(command, file, scenes / "dusk").err for command in ("predict", "evaluate")]
    said += [ifckt("tune", "--dry-run", *assignments(smoke | {"init": file, "output": tmp_path / "out"})).err]
    assert ["made with the smoke preset" in text for text in said] == [preset == "smoke"] * 4
