"""Transfers the values of faces to the larger faces of a simplified mesh.

``source`` ``[F]`` maps each old face to a new one. ``out`` has a row for each new face;
a row to which no old face is mapped keeps its value.
"""

import math

import numpy as np

from ..utils.arrays import Array
from ..utils.kernel import kernel
from ._vectors import dot, offset
from .rasterize import sample_lattice


@kernel
def vote_labels(y: Array, area: Array, source: Array, out: Array) -> None:
    """Each new face takes the label with the most area; -1 counts as a label."""
    first, following = np.full(len(out), -1), np.empty(len(y), np.int64)
    highest = 0
    for f, new in enumerate(source):
        following[f], first[new], highest = first[new], f, max(highest, y[f])
    votes = np.zeros(highest + 2)
    for new, f in enumerate(first):
        most = 0.0
        while f >= 0:
            votes[max(y[f], -1)] += area[f]
            if votes[max(y[f], -1)] > most:
                most, out[new] = votes[max(y[f], -1)], y[f]
            f = following[f]
        f = first[new]
        while f >= 0:
            votes[max(y[f], -1)], f = 0, following[f]


@kernel
def mean_values(values: Array, area: Array, source: Array, out: Array) -> None:
    """Each new face takes the mean of ``values`` ``[F, C]`` by area."""
    total, weight = np.zeros(out.shape), np.zeros(len(out))
    for f, new in enumerate(source):
        weight[new] += area[f]
        for c in range(out.shape[1]):
            total[new, c] += area[f] * values[f, c]
    for new in range(len(out)):
        if weight[new]:
            for c in range(out.shape[1]):
                out[new, c] = total[new, c] / weight[new]


def mean_texels(
    texels: Array, pos: Array, face: Array, new_face: Array, source: Array, out: Array
) -> None:
    """Each texel of a new face takes the mean of the old texels nearest to it."""
    resolution = math.isqrt(texels.shape[1])
    lattice = sample_lattice(resolution) / (3 * resolution)
    _mean_texels(texels, pos, face, new_face, source, lattice, out)


@kernel
def _mean_texels(
    texels: Array,
    pos: Array,
    face: Array,
    new_face: Array,
    source: Array,
    lattice: Array,
    out: Array,
) -> None:
    total = np.zeros((len(out), len(lattice), 4))
    old, places = np.empty_like(lattice), np.empty_like(lattice)
    for f, new in enumerate(source):
        _place(lattice, pos, face, f, old)
        _place(lattice, pos, new_face, new, places)
        for i in range(len(lattice)):
            nearest, least = 0, np.inf
            for j in range(len(lattice)):
                way = offset(old, i, places, j)
                if dot(way, way) < least:
                    nearest, least = j, dot(way, way)
            for c in range(3):
                total[new, nearest, c] += texels[f, i, c]
            total[new, nearest, 3] += 1
    for new, j, c in np.ndindex(out.shape):
        if total[new, j, 3]:
            out[new, j, c] = round(total[new, j, c] / total[new, j, 3])


@kernel
def _place(lattice: Array, pos: Array, face: Array, f: int, out: Array) -> None:
    out[:] = 0
    for i, k, c in np.ndindex(len(lattice), 3, 3):
        out[i, c] += lattice[i, k] * pos[face[k, f], c]
