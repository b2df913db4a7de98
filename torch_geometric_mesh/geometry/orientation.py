import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components
from torch import Tensor

from ..utils.arrays import Array, like, mesh_arrays
from .adjacency import edge_fans
from .faces import areas_normals


def inward_faces(pos: Tensor | Array, face: Tensor | Array) -> Tensor:
    """Marks the faces to reverse, so that neighbours agree and normals point outward.

    Faces agree across the edges that exactly two of them share. Each sheet so joined
    then gets a positive volume about its own centre; a flat one keeps the side that
    most of its area has. A sheet with only one side stays as it is.

    Shapes:
        pos ``[V, 3]``, welded face ``[3, F]`` -> ``[F]`` bool
    """
    points, faces = mesh_arrays(pos, face)
    count = faces.shape[1]
    side, ptr = edge_fans(faces)
    first = ptr[:-1][np.diff(ptr) == 2]
    (f, i), (g, j) = np.divmod(side[first], 3), np.divmod(side[first + 1], 3)
    clash = faces[i, f] == faces[j, g]
    # Each face has a node for either of its sides, and sides that meet are linked.
    ends = np.r_[f, f + count], np.r_[g + count * clash, g + count * ~clash]
    graph = sp.coo_array((np.ones(len(ends[0]), bool), ends), (2 * count, 2 * count))
    front, back = connected_components(graph, False)[1].reshape(2, count)
    sheet, sign = np.minimum(front, back), np.sign(back - front)

    area, normal = areas_normals(points, faces)
    centroid = points[faces].mean(0)

    def total(values: Array) -> Array:
        return np.bincount(sheet, values)[sheet]

    size = total(area) + 1e-300
    center = np.stack([total(area * x) / size for x in centroid.T], 1)
    volume = total(sign * area * np.vecdot(centroid - center, normal))
    vote = np.where(
        np.abs(volume) > 1e-4 * 2**0.5 * size**1.5, volume, total(sign * area)
    )
    return like(sign * vote < 0, face)
