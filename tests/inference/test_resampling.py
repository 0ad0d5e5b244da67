import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from ifckt_ray.inference import grids
from ifckt_ray.inference.grids import fitted
from ifckt_ray.inference.resampling import regrid


def test_regrid_shares_cells_by_their_overlap():
    assert regrid(torch.tensor([[2.0, 4, 8]]), 1, 2).tolist() == [[4, 10]]
    assert regrid(torch.tensor([[10.0, 20]]), 8, 20, stride=8).tolist() == [pytest.approx([8, 14, 8])]


@given(st.tuples(*[st.integers(1, 40)] * 4), st.sampled_from([1, 8]))
def test_regrid_keeps_the_count(sides, stride):
    density = torch.rand(sides[:2], generator=torch.manual_seed(0))
    moved = regrid(density, *sides[2:], stride)
    assert moved.shape == tuple(-(-side // stride) for side in sides[2:])
    assert moved.min() >= 0 and moved.sum() == pytest.approx(density.sum().item(), rel=1e-5)
    assert grids.regrid(density.numpy(), *sides[2:], stride) == pytest.approx(moved.numpy(), rel=1e-4, abs=1e-4)


@pytest.mark.parametrize(
    ("size", "scale", "multiple", "expected"),
    [
        ((480, 640), 1.6, 16, (768, 1024)),
        ((768, 1024), 1.6, 16, (768, 1024)),
        ((640, 360), 1, 16, (640, 368)),
        ((1080, 1920), 1, 1, (576, 1024)),
        ((1, 4000), 1, 16, (16, 1024)),
    ],
)
def test_an_image_is_enlarged_as_far_as_the_size_cap_allows(size, scale, multiple, expected):
    assert fitted(*size, scale, 1024, multiple) == expected
