import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ifckt_ray.data.density import between_edges
from ifckt_ray.inference.grids import fitted, regrid


def test_regrid_shares_cells_by_their_overlap():
    assert regrid(np.array([[2.0, 4, 8]]), 1, 2).tolist() == [[4, 10]]
    assert regrid(np.array([[10.0, 20]]), 8, 20, stride=8).tolist() == [pytest.approx([8, 14, 8])]


@given(st.tuples(*[st.integers(1, 40)] * 4), st.sampled_from([1, 8]))
def test_regrid_keeps_the_count(sides, stride):
    density = np.random.default_rng(0).random(sides[:2], np.float32)
    moved = regrid(density, *sides[2:], stride)
    assert moved.shape == tuple(-(-side // stride) for side in sides[2:])
    assert moved.min() >= 0 and moved.sum() == pytest.approx(density.sum().item(), rel=1e-5)
    edges = (np.arange(0, side + stride, stride).clip(max=side) / side for side in sides[2:])
    assert moved == pytest.approx(between_edges(density, *edges))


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
