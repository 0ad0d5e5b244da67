"""Traces a network from PyTorch to ONNX, for batches of images of any size."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import onnx
import torch
from torch import Tensor

from ifckt_ray.inference.engines.density import Density
from ifckt_ray.inference.export.light import Reordered, can_reorder
from ifckt_ray.model.network import Network
from ifckt_ray.model.onnx_file import CELLS, PIXELS

OPSET = 20
TRACED_SHAPE = (2, 3, 389, 523)
"""The tracer takes a size of 1 for a constant, and equal sizes for the same one."""


class _ChannelsFirst(Density):
    def forward(self, images: Tensor) -> Tensor:
        return super().forward(images.permute(0, 2, 3, 1))


def traced(network: Network) -> onnx.ModelProto:
    """Return the graph from `PIXELS` to `CELLS`."""
    fastest: Any = Reordered(network) if can_reorder(network) else network
    any_size = torch.export.Dim.DYNAMIC
    with _exporter_quiet():
        program: Any = torch.onnx.export(
            _ChannelsFirst(fastest).eval().requires_grad_(False),
            (torch.zeros(TRACED_SHAPE),),
            input_names=[PIXELS],
            output_names=[CELLS],
            dynamic_shapes=({0: any_size, 2: any_size, 3: any_size},),
            opset_version=OPSET,
            verbose=False,
        )
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # stack traces, with this machine's paths
    model: onnx.ModelProto = program.model_proto
    return model


@contextmanager
def _exporter_quiet() -> Iterator[None]:
    before = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(before)
