"""The relation graph, Eq. 5-11 and 16. One set of weights serves the source, target and inter-domain graphs.

A graph joins two sets of N nodes. A node is a feature map at one pyramid scale, and all that follows happens
cell by cell: with channels last, each `Linear` is a 1x1 convolution and the `GRUCell` a convolutional GRU.

Shapes: B images, C channels, a map of H x W cells, N scales.

    features   [B, C, H, W]
    nodes      [2, B, H, W, N, C]   the two sets; `nodes.flip(0)` is each node's partner in the other set
    within     [2, B, H, W, N, N]   edge from node j to node i of the same set
    across     [2, B, H, W, N, 1]   edge from a node's partner
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn


def pyramid(features: Tensor, scales: int) -> Tensor:
    """Features pooled by 1, 2, 4, ... and brought back to their size: [B, H, W, N, C].

    The strides are fixed, not the pooled sizes, so a scale means the same in a crop as in a whole image.
    """
    height, width = features.shape[-2:]
    levels = [features]
    for stride in (2**level for level in range(1, scales)):
        pooled = F.avg_pool2d(features, stride, ceil_mode=True)
        levels.append(F.interpolate(pooled, scale_factor=stride, mode="bilinear")[..., :height, :width])
    return torch.stack([level.permute(0, 2, 3, 1) for level in levels], dim=-2)


def _head(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(nn.Linear(inputs, outputs), nn.ReLU(inplace=True))


class RelationGraph(nn.Module):
    def __init__(self, width: int, scales: int, rounds: int) -> None:
        super().__init__()
        self.scales, self.rounds = scales, rounds
        self.send = nn.ModuleList(nn.Linear(width, width) for _ in range(2))  # φ_send, one a set
        self.gate = nn.Linear(width, 1)  # F1_edge
        self.pair = nn.Linear(2 * width, width)  # F2_edge
        self.carry_within = nn.Linear(width, width, bias=False)  # W1
        self.carry_across = nn.Linear(width, width, bias=False)  # W2
        self.receive_within = _head(width, width)  # φ1_rec
        self.receive_across = _head(width, width)  # φ2_rec
        self.update = nn.GRUCell(width, width)
        self.read = nn.ModuleList(_head(scales * width, width) for _ in range(2))  # M1, M2
        self.merge = nn.Linear(2 * width, width)  # M3

    def forward(self, first: Tensor, second: Tensor) -> Tensor:
        """Eq. 11: the graph's output features f."""
        nodes = self.propagate(first, second)
        sets = [read(one.flatten(-2)) for read, one in zip(self.read, nodes, strict=True)]
        return self.merge(torch.cat(sets, dim=-1)).permute(0, 3, 1, 2)

    def uncertainty(self, first: Tensor, second: Tensor) -> Tensor:
        """Eq. 16, R: the mean of all sigmoid gates on the final node states, [B]."""
        nodes = self.propagate(first, second)
        gates = torch.cat([self.gates_within(nodes), self.gates_across(nodes)], dim=-1)
        return gates.transpose(0, 1).flatten(1).mean(1)

    def propagate(self, first: Tensor, second: Tensor) -> Tensor:
        """Eq. 5, then K rounds of Eq. 7-10."""
        nodes = torch.stack([self.send[0](pyramid(first, self.scales)), self.send[1](pyramid(second, self.scales))])
        for k in range(self.rounds):
            within = self.gates_within(nodes) if k == 0 else (nodes @ nodes.mT).softmax(-1)  # Eq. 6, Eq. 10
            internal = self.receive_within(self.carry_within(within @ nodes))  # Eq. 7
            difference = self.carry_across(nodes - nodes.flip(0))
            external = self.receive_across(self.gates_across(nodes) * difference)  # Eq. 8
            messages = internal + external
            nodes = self.update(messages.flatten(0, -2), nodes.flatten(0, -2)).view_as(nodes)  # Eq. 9
        return nodes

    def gates_within(self, nodes: Tensor) -> Tensor:
        """Eq. 6: ``sigmoid(F1(h_i − h_j))``. F1 is linear, so the N² differences are taken after it."""
        projected = F.linear(nodes, self.gate.weight)
        return (projected - projected.mT + self.gate.bias).sigmoid()

    def gates_across(self, nodes: Tensor) -> Tensor:
        """Eq. 6: ``sigmoid(F1(F2([h_i, h'_i]) − h'_i))``."""
        partners = nodes.flip(0)
        return self.gate(self.pair(torch.cat([nodes, partners], dim=-1)) - partners).sigmoid()
