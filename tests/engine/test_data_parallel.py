"""Two ranks over gloo, without Ray."""

import pytest
import torch
import torch.distributed as dist

from ifckt_ray.engine.loop import Trainer
from ifckt_ray.runtime.local import stream_on_threads
from tests.helpers import TRAINED, taught_job, worker

pytestmark = pytest.mark.long

# SGD, because Adam turns the rounding errors of a vanishing gradient into whole steps.
RECIPE = {"train.optimizer": "sgd", "train.batch_size": 5, "train.critic_lr": 1e-7, "data.crops_per_image": 3}
RECIPE |= {"train.dropout": 0.3, "teacher.frames": 8} | TRAINED


def trained(job, rank=0, size=1):
    crops = []

    def stream(load, items):
        for row in stream_on_threads(load, items):
            crops.extend(crop.tobytes() for name in ("source_images", "target_images") for crop in row.get(name, ()))
            yield row

    trainer = Trainer(job, worker(stream, rank, size))
    trainer.train()
    return trainer.state.state_dict() | {"crops": crops}


def one_rank(rank, jobs, folder):
    torch.set_num_threads(1)
    dist.init_process_group("gloo", f"file://{folder}/store", rank=rank, world_size=2)
    torch.save([trained(job, rank, 2) for job in jobs], folder / f"{rank}.pt")
    dist.destroy_process_group()


@pytest.fixture(scope="module")
def ranks(smoke, tmp_path_factory):
    """For each recipe, both ranks' final states."""
    folder = tmp_path_factory.mktemp("ranks")
    recipes = [RECIPE, {"method.graphs": False}, {"method.bridge": False}, TRAINED | {"model.train_batch_norm": True}]
    recipes += [{"method.repaired": False, "model.shortcut": False}, {"method.variant": "no-adapt"}, {}]
    recipes += [RECIPE | {"train.micro_batch": 2}]
    jobs = [taught_job(smoke | recipe | {"output": folder / f"run{n}"}) for n, recipe in enumerate(recipes)]
    torch.multiprocessing.spawn(one_rank, (jobs, folder), nprocs=2)
    return list(zip(torch.load(folder / "0.pt"), torch.load(folder / "1.pt"), strict=True))


def test_ranks_hold_equal_weights_and_agree_on_the_ranking(ranks):
    for first, second in ranks:
        for part in ("network", "critics", "objective"):
            torch.testing.assert_close(first[part], second[part], rtol=0, atol=0)


def test_ranks_that_take_their_shares_in_parts_reach_the_same_weights(ranks):
    torch.testing.assert_close(ranks[-1][0]["network"], ranks[0][0]["network"], rtol=1e-4, atol=1e-5)


def test_two_ranks_split_the_batches_of_one_and_reach_its_weights(ranks, smoke, tmp_path):
    (first, second), alone = ranks[0], trained(taught_job(smoke | RECIPE | {"output": tmp_path}))
    assert not set(first["crops"]) & set(second["crops"])
    assert sorted(first["crops"] + second["crops"]) == sorted(alone["crops"])
    confident = alone["objective"]["confident"]
    assert torch.equal(first["objective"]["confident"], confident) and confident.sum() == 6
    torch.testing.assert_close(first["network"], alone["network"], rtol=1e-4, atol=1e-5)
