"""Stage I, equation by equation and in float32: the tuned step's oracle, and the baseline of its benchmark.

It borrows an `Alignment`'s parameters. A node is a feature map [B, C, H, W], and a set is a list of N nodes.
"""

import numpy as np
import torch
import torch.nn.functional as F

from ifckt_ray.engine.objectives import losses


def conv(layer, x):
    return F.conv2d(x, layer.weight[..., None, None], layer.bias)


def conv_relu(head, x):
    return conv(head[0], x).relu()


def conv_gru(cell, message, state):
    told = F.conv2d(message, cell.weight_ih[..., None, None], cell.bias_ih).chunk(3, dim=1)
    held = F.conv2d(state, cell.weight_hh[..., None, None], cell.bias_hh).chunk(3, dim=1)
    reset, keep = (told[0] + held[0]).sigmoid(), (told[1] + held[1]).sigmoid()
    return keep * state + (1 - keep) * (told[2] + reset * held[2]).tanh()


def pooled(x, stride):
    if stride == 1:
        return x
    coarse = F.avg_pool2d(x, stride, ceil_mode=True)
    return F.interpolate(coarse, scale_factor=stride, mode="bilinear")[..., : x.shape[2], : x.shape[3]]


def relation_graph(graph, first, second):
    def updated(node, own, partner, k):
        if k == 0:  # Eq. 6
            edges = [conv(graph.gate, node - other).sigmoid() for other in own]
        else:  # Eq. 10
            edges = torch.stack([(node * other).sum(1, keepdim=True) for other in own]).softmax(0)
        edge = conv(graph.gate, conv(graph.pair, torch.cat([node, partner], dim=1)) - partner).sigmoid()  # Eq. 6
        gathered = sum(weight * other for weight, other in zip(edges, own, strict=True))
        internal = conv_relu(graph.receive_within, conv(graph.carry_within, gathered))  # Eq. 7
        external = conv_relu(graph.receive_across, edge * conv(graph.carry_across, node - partner))  # Eq. 8
        return conv_gru(graph.update, internal + external, node)  # Eq. 9

    sets = [  # Eq. 5
        [conv(send, pooled(features, 2**level)) for level in range(graph.scales)]
        for send, features in zip(graph.send, (first, second), strict=True)
    ]
    for k in range(graph.rounds):
        sets = [
            [updated(node, own, partner, k) for node, partner in zip(own, others, strict=True)]
            for own, others in (sets, sets[::-1])
        ]
    read = [conv_relu(head, torch.cat(nodes, dim=1)) for head, nodes in zip(graph.read, sets, strict=True)]
    return conv(graph.merge, torch.cat(read, dim=1))  # Eq. 11


def stage_one(objective, batch, step):
    """The terms of Eq. 19."""
    network = objective.network

    def decoupled(images):  # Eq. 1
        encoded = network.encode(images)
        return network.specific(encoded), network.invariant(encoded)

    def related(first, second, shortcut):
        output = relation_graph(network.graph, first, second)
        return output + shortcut if network.spec.shortcut else output

    (spe_s, inv_s), (spe_t, inv_t) = decoupled(batch["source_images"]), decoupled(batch["target_images"])
    f_s, f_t, f_m = (
        related(spe_s, inv_s, inv_s),
        related(spe_t, inv_t, inv_t),
        related(inv_s, inv_t, (inv_s + inv_t) / 2),
    )
    p_s, p_t, p_m = (objective.decode(f, step) for f in (f_s, f_t, f_m))  # Eq. 12
    alike = objective.cell_weights(p_s, p_t)
    shuffle = torch.from_numpy(np.random.default_rng([objective.cfg.seed, step]).permutation(p_s[0].numel())).to(
        p_s.device
    )
    return {
        "density": losses.density_loss(objective.distance, p_s, batch["source_density"] * network.spec.density_scale),
        "specific": losses.specific_loss(objective.d1, spe_s, spe_t),
        "invariant": losses.invariant_loss(objective.d2, inv_s, inv_t, alike),
        "mutual_information": losses.mutual_information_loss(objective.mine, spe_s, inv_s, shuffle)
        + losses.mutual_information_loss(objective.mine, spe_t, inv_t, shuffle),
        "feature_bridge": losses.feature_bridge_loss(f_s, f_m, f_t, alike),
        "density_bridge": losses.density_bridge_loss(objective.d_inv, p_s, p_m, p_t, alike),
    }
