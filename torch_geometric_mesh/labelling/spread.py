"""From a few labelled nodes and a learner to the classes' probabilities everywhere."""

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import dijkstra
from scipy.sparse.linalg import splu
from scipy.special import softmax

from ..utils.arrays import Array
from .learner import Learner
from .nodes import Nodes, Seeds, blurred, symmetric

P = {'prior': 0.1, 'geo': 0.3, 'tau': 0.2, 'ga': 10, 'beta': 4, 'self': 1}


def spread_on_scene(nodes: Nodes, seeds: Seeds, learner: Learner) -> Array:
    seeds = seeds._replace(y=learner.classes.searchsorted(seeds.y))
    raw = learner(nodes.x, nodes.image)
    weight = nodes.border / (1 + nodes.barrier**2) ** 2
    [scores] = blurred(nodes.link, weight, raw, [4])
    change = np.square(np.subtract(*raw[nodes.link])).sum(1)
    cost = (0.006 + 3 * change) / P['tau']
    scores += P['geo'] * nearness(nodes, cost, seeds, raw.shape[1])
    bias = np.zeros(raw.shape[1], np.float32)
    for _ in range(3):
        share = np.bincount((scores + bias).argmax(1), nodes.area, len(bias))
        bias[:] = P['prior'] * np.log(share / share.sum() + 0.02)
    return softmax(7 * (scores + bias), 1)


def spread_on_shape(nodes: Nodes, seeds: Seeds, learner: Learner) -> Array:
    seeds = seeds._replace(y=learner.classes.searchsorted(seeds.y))
    scores = learner(nodes.x, nodes.image).clip(0)
    weight = (nodes.border / (nodes.gap + 1e-30)).clip(0.2, 5)
    links = symmetric(
        nodes.link, weight * (np.exp(-P['beta'] * nodes.barrier) + 1e-5), len(scores)
    )
    pull = P['ga'] * nodes.area / nodes.area.sum()
    pull[seeds.node], scores[seeds.node] = 1e3, np.eye(scores.shape[1])[seeds.y]
    matrix = (sp.diags_array(links.sum(1) + pull) - links).tocsc()
    factor = splu(matrix, 'MMD_AT_PLUS_A', 0, options={'SymmetricMode': True})
    return softmax(7 * factor.solve(pull[:, None] * scores), 1).astype(np.float32)


def nearness(nodes: Nodes, cost: Array, seeds: Seeds, num_classes: int) -> Array:
    """``exp(-d)`` ``[N, C]``, for the cheapest way ``d`` to a seed of each class."""
    graph = symmetric(nodes.link, cost, len(nodes.area))
    out = np.zeros((len(nodes.area), num_classes), np.float32)
    for label in np.unique(seeds.y):
        starts = seeds.node[seeds.y == label]
        out[:, label] = np.exp(-dijkstra(graph, True, starts, limit=4, min_only=True))
    return out
