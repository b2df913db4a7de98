"""The faces that one click fills."""

from collections.abc import Sequence

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import breadth_first_order
from scipy.spatial import KDTree

from ...data import MeshData
from ...data.join import join_meshes
from ...geometry.adjacency import adjacent_faces
from ...geometry.faces import areas_normals
from ...utils.arrays import Array, mesh_arrays, to_array

# The largest angle of a patch's faces to the clicked one, as a cosine.
_TILT = np.cos(np.radians(20))
# Normals are smoothed across creases of less than this angle, which are taken for a
# scan's roughness.
_BEND = np.cos(np.radians(60))


class Fills:
    """Connected regions of a mesh, or of the tiles of a survey, across their seams.

    A face is a polygon of its file. A region is returned as an array of faces for each
    mesh.
    """

    def __init__(self, meshes: Sequence[MeshData]) -> None:
        self._start = np.cumsum([0, *(int(mesh.polygon[-1]) + 1 for mesh in meshes)])
        self._polygon = np.concatenate(
            [to_array(mesh.polygon) + n for mesh, n in zip(meshes, self._start)]
        )
        joined = join_meshes(meshes)
        pos, face = mesh_arrays(joined.pos, joined.welded_face)
        area, normal = areas_normals(pos, face)
        links, tile = (
            adjacent_faces(face),
            self._start.searchsorted(self._polygon, 'right'),
        )
        self._links = np.hstack([links, _seam_links(pos, face, links, tile)])
        a, b = self._links
        near = self._graph((normal[a] * normal[b]).sum(1) > _BEND)
        normal = normal * area[:, None]
        for _ in range(2):
            normal = normal + near @ normal
        self._normal = normal / np.linalg.norm(normal, axis=1)[:, None].clip(1e-300)

    def patch(self, mesh: int, face: int) -> list[Array]:
        """Returns the flat patch around a face: the connected faces whose smoothed
        normals are within 20 degrees of its own."""
        first = self._triangle(mesh, face)
        # A face without area joins, and so does one that is wound the other way.
        cosine = np.abs(self._normal @ self._normal[first])
        return self._grow(first, (cosine > _TILT) | ~self._normal.any(1))

    def region(self, mesh: int, face: int, labels: Sequence[Array]) -> list[Array]:
        """Returns the connected faces around a face that have the same label."""
        is_alike = np.concatenate(labels) == labels[mesh][face]
        return self._grow(self._triangle(mesh, face), is_alike[self._polygon])

    def _triangle(self, mesh: int, face: int) -> int:
        return int(self._polygon.searchsorted(self._start[mesh] + face))

    def _graph(self, is_linked: Array) -> sp.csr_array:
        a, b = self._links[:, is_linked]
        return sp.csr_array((np.ones(len(a)), (a, b)), (len(self._polygon),) * 2)

    def _grow(self, first: int, may_join: Array) -> list[Array]:
        graph = self._graph(may_join[self._links[1]])
        reached = breadth_first_order(graph, first, return_predecessors=False)
        faces = np.unique(self._polygon[reached])
        parts = np.split(faces, faces.searchsorted(self._start[1:-1]))
        return [part - n for part, n in zip(parts, self._start)]


def _seam_links(pos: Array, face: Array, links: Array, tile: Array) -> Array:
    """Returns links across the seams of tiles, which seldom share vertices. A face on a
    tile's rim is linked to the faces on another tile's rim that lie within its own
    length."""
    rim = np.flatnonzero(np.bincount(links[0], minlength=len(tile)) < 3)
    corners = pos[face[:, rim]]
    center, length = corners.mean(0), np.linalg.norm(np.ptp(corners, axis=0), axis=1)
    distance, other = KDTree(center).query(center, 8)
    a, k = np.nonzero(distance < length[:, None])
    pairs = rim[np.stack([a, other[a, k]])]
    pairs = pairs[:, tile[pairs[0]] != tile[pairs[1]]]
    return np.hstack([pairs, pairs[::-1]])
