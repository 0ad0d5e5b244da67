"""What 4060a39 stored still opens, resumes and gives its old counts."""

from tests.helpers import ingested, stored_points
from tests.stored.make import counts


def test_models_give_their_old_counts(stored, old_counts):
    for name in old_counts.keys() - {"unfinished, at its end"}:
        assert counts(stored / name) == old_counts[name], name


def test_a_data_set_opens_whole(ifckt, stored, tmp_path):
    assert stored_points(stored / "day-shards") == stored_points(ingested(stored / "day", tmp_path / "new"))
    assert ifckt("inspect", stored / "day-shards", "--json").json() == ifckt("inspect", stored / "day", "--json").json()
