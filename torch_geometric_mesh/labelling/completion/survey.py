"""The nodes of neighbouring tiles as one surface."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components
from scipy.spatial import cKDTree

from ...geometry.tiles import beside
from ...utils.arrays import Array
from .nodes import Nodes

# Both are in widths of a node.
_REACH = 1.3  # The longest link across a seam.
_MARGIN = 8  # The margin with which tiles are found to be neighbours.


class Surface(NamedTuple):
    """One mesh, or several connected tiles whose faces are numbered consecutively.

    Attributes:
        meshes: The meshes' indices.
        start: The index of each mesh's first face, followed by the number of all faces.
        nodes: The nodes of all the meshes, with links across the seams.
    """

    meshes: list[int]
    start: Array
    nodes: Nodes

    def join(self, values: Sequence[Array]) -> Array:
        """Concatenates the values of this surface's faces, from an array for each
        mesh."""
        return np.concatenate([values[i] for i in self.meshes])

    def split(self, values: Array) -> dict[int, Array]:
        """Splits the values of this surface's faces, keyed by the index of their
        mesh."""
        return dict(zip(self.meshes, np.split(values, self.start[1:-1])))


def _width(parts: Sequence[Nodes]) -> float:
    """The side of a typical node."""
    return float(np.sqrt(np.median(np.concatenate([part.area for part in parts]))))


def surfaces(parts: Sequence[Nodes], boxes: Array, are_tiles: bool) -> list[Surface]:
    """Joins the meshes that touch, directly or through others, if they may be tiles.
    ``boxes`` ``[M, 2, 3]`` are their lowest and highest coordinates."""
    group = np.arange(len(parts))
    if are_tiles:
        pairs = _neighbors(boxes, _width(parts))
        graph = sp.coo_array((np.ones(pairs.shape[1]), pairs), (len(parts),) * 2)
        group = connected_components(graph, False)[1]
    out = []
    for number in range(group.max() + 1):
        meshes = np.flatnonzero(group == number).tolist()
        start = np.cumsum([0, *(len(parts[i].source) for i in meshes)])
        nodes = _joined([parts[i] for i in meshes], boxes[meshes])
        out.append(Surface(meshes, start, nodes))
    return out


def _neighbors(boxes: Array, width: float) -> Array:
    found = (beside(boxes, a, _MARGIN * width) for a in range(len(boxes)))
    pairs = [(a, b) for a, others in enumerate(found) for b in others if a < b]
    return np.array(pairs, np.int64).reshape(-1, 2).T


def _joined(parts: Sequence[Nodes], boxes: Array) -> Nodes:
    if len(parts) == 1:
        return parts[0]
    width = _width(parts)
    first = np.cumsum([0, *(len(part.area) for part in parts)])
    links = [part.link + start for part, start in zip(parts, first)]
    seams = [np.empty((2, 0), np.int64)] + [
        _seam(parts[a], parts[b], boxes[[a, b]], _REACH * width) + first[[a, b], None]
        for a, b in _neighbors(boxes, width).T
    ]
    seam = np.concatenate(seams, 1)
    center, area, x, image, _, border, barrier, _ = zip(*parts)
    return Nodes(
        np.concatenate(center),
        np.concatenate(area),
        np.concatenate(x),
        np.concatenate(image),
        np.concatenate([*links, seam], 1),
        np.concatenate([*border, np.full(seam.shape[1], width / 2)]),
        np.concatenate([*barrier, np.zeros(seam.shape[1])]),
        np.concatenate([part.source + start for part, start in zip(parts, first)]),
    )


def _seam(a: Nodes, b: Nodes, boxes: Array, reach: float) -> Array:
    """Returns the pairs of a node of ``a`` and a node of ``b`` that lie within
    ``reach`` of each other, ``[2, E]``."""
    low, high = boxes[:, 0].max(0) - reach, boxes[:, 1].min(0) + reach
    near = [
        np.flatnonzero(((part.center > low) & (part.center < high)).all(1))
        for part in (a, b)
    ]
    one, other = cKDTree(a.center[near[0]]), cKDTree(b.center[near[1]])
    pairs = one.sparse_distance_matrix(other, reach, output_type='ndarray')
    return np.stack([near[0][pairs['i']], near[1][pairs['j']]])
