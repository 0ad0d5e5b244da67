"""The relation graph, Eq. 5-11 and 16. One set of weights serves the source, target and inter-domain graphs.

A graph joins two sets of N nodes. A node is a feature map at one pyramid scale, and all later operations work
cell by cell. The cells are the last axis, so that operations vectorise along them, not along the short N or C.

Shapes: B images, C channels, a map of H x W cells, N scales, M cells of all the maps.

    features   [B, C, H, W]
    nodes      [C, 2, N, M]   the two sets; `nodes.flip(1)` is each node's partner in the other set
    within     [2, N, N, M]   edge to node i from node j of the same set
    across     [2, N, M]      edge from a node's partner
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

CELLS_PER_BLOCK = 1024
"""On a CPU, the cells are processed in blocks that fit in its cache, which takes about half the time."""


def pyramid(features: Tensor, scales: int) -> Tensor:
    """Pool the features by 1, 2, 4, ... and upsample each level to the original size: [C, N, B, H, W].

    The strides are fixed, not the pooled sizes, so a scale means the same in a crop as in a whole image.
    """
    height, width = features.shape[-2:]
    levels = [features]
    for stride in (2**level for level in range(1, scales)):
        pooled = F.avg_pool2d(features, stride, ceil_mode=True, count_include_pad=False)
        levels.append(F.interpolate(pooled, scale_factor=stride, mode="bilinear")[..., :height, :width])
    return torch.stack([level.transpose(0, 1) for level in levels], dim=1)


def _mix(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    columns = x.reshape(x.shape[0], -1)
    return (weight @ columns if bias is None else torch.addmm(bias[:, None], weight, columns)).view(-1, *x.shape[1:])


class Pointwise(nn.Linear):
    """A 1x1 convolution: a linear map of the first axis."""

    def forward(self, input: Tensor) -> Tensor:
        return _mix(input, self.weight, self.bias)


class PointwiseGRU(nn.GRUCell):
    """A 1x1 convolutional GRU: `GRUCell` on the first axis."""

    def forward(self, input: Tensor, hx: Tensor) -> Tensor:  # type: ignore[override]
        told, held = _mix(input, self.weight_ih, self.bias_ih).chunk(3), _mix(hx, self.weight_hh, self.bias_hh).chunk(3)
        reset, keep = (told[0] + held[0]).sigmoid(), (told[1] + held[1]).sigmoid()
        return torch.addcmul(told[2], reset, held[2]).tanh().lerp(hx, keep)


def _head(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(Pointwise(inputs, outputs), nn.ReLU())


class RelationGraph(nn.Module):
    def __init__(self, channels: int, width: int, scales: int, rounds: int) -> None:
        super().__init__()
        self.scales, self.rounds = scales, rounds
        self.send = nn.ModuleList(Pointwise(channels, width) for _ in range(2))  # φ_send, one per set
        self.gate = Pointwise(width, 1)  # F1_edge
        self.pair = Pointwise(2 * width, width)  # F2_edge
        self.carry_within = Pointwise(width, width, bias=False)  # W1
        self.carry_across = Pointwise(width, width, bias=False)  # W2
        self.receive_within = _head(width, width)  # φ1_rec
        self.receive_across = _head(width, width)  # φ2_rec
        self.update = PointwiseGRU(width, width)
        self.read = nn.ModuleList(_head(scales * width, width) for _ in range(2))  # M1, M2
        self.merge = Pointwise(2 * width, channels)  # M3

    def forward(self, first: Tensor, second: Tensor) -> Tensor:
        """Return the graph's output features f, [B, C, H, W]."""
        nodes = self.nodes(first, second)
        whole = not nodes.is_cpu or torch.compiler.is_compiling()
        blocks = [nodes] if whole else [block.contiguous() for block in nodes.split(CELLS_PER_BLOCK, dim=3)]
        cells = torch.cat([self.read_out(self.propagate(block)).T for block in blocks]).contiguous()
        return cells.view(first.shape[0], *first.shape[2:], -1).permute(0, 3, 1, 2)

    def uncertainty(self, first: Tensor, second: Tensor) -> Tensor:
        """Return R of Eq. 16: the mean of all sigmoid gates on the final node states, [B]."""
        nodes = self.propagate(self.nodes(first, second))
        gates = torch.cat([self.gates_within(nodes), self.gates_across(nodes)[:, :, None]], dim=2)
        return gates.mean((0, 1, 2)).view(len(first), -1).mean(1)

    def nodes(self, first: Tensor, second: Tensor) -> Tensor:
        """Build the initial nodes from the two feature maps (Eq. 5)."""
        sets = [send(pyramid(one, self.scales)) for send, one in zip(self.send, (first, second), strict=True)]
        return torch.stack(sets, dim=1).flatten(3)

    def propagate(self, nodes: Tensor) -> Tensor:
        """Run K rounds of message passing (Eq. 7-10)."""
        for k in range(self.rounds):
            h_i, h_j = nodes[:, :, :, None], nodes[:, :, None]
            within = self.gates_within(nodes) if k == 0 else (h_i * h_j).sum(0).softmax(2)  # Eq. 6, Eq. 10
            internal = self.receive_within(self.carry_within((within * h_j).sum(3)))  # Eq. 7
            difference = self.carry_across(nodes - nodes.flip(1))
            external = self.receive_across(self.gates_across(nodes) * difference)  # Eq. 8
            nodes = self.update(internal + external, nodes)  # Eq. 9
        return nodes

    def read_out(self, nodes: Tensor) -> Tensor:
        """Merge the nodes of both sets into output features, [C, M] (Eq. 11)."""
        by_set = nodes.permute(1, 2, 0, 3).flatten(1, 2)
        return self.merge(torch.cat([read(one) for read, one in zip(self.read, by_set, strict=True)]))

    def gates_within(self, nodes: Tensor) -> Tensor:
        """Return ``sigmoid(F1(h_i − h_j))`` (Eq. 6). F1 is linear, so the N² differences are taken after it."""
        projected = _mix(nodes, self.gate.weight, None)[0]
        return (projected[:, :, None] - projected[:, None] + self.gate.bias).sigmoid()

    def gates_across(self, nodes: Tensor) -> Tensor:
        """Return ``sigmoid(F1(F2([h_i, h'_i]) − h'_i))`` (Eq. 6). F2 is linear too, so F1 is folded into it."""
        own, partners = (self.gate.weight @ self.pair.weight).chunk(2, dim=1)
        terms = _mix(nodes, torch.cat([own, partners - self.gate.weight]), None)
        return (terms[0] + terms[1].flip(0) + self.gate(self.pair.bias)).sigmoid()
