"""The faces that one click fills."""

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import breadth_first_order

from ..data import MeshData
from ..geometry.adjacency import face_adjacency
from ..geometry.faces import areas_normals
from ..utils.arrays import Array, mesh_arrays, to_array

_TILT = np.cos(np.radians(20))  # Of a patch's faces against the one clicked.
_BEND = np.cos(np.radians(60))  # Below it, a crease is taken for a scan's roughness.


class Fills:
    """Connected regions of a mesh, across its seams. Faces are those of its file."""

    def __init__(self, mesh: MeshData) -> None:
        self._polygon = to_array(mesh.polygon)
        self._links = to_array(face_adjacency(mesh.welded_face))
        area, normal = areas_normals(*mesh_arrays(mesh.pos, mesh.face))
        a, b = self._links
        near = self._graph((normal[a] * normal[b]).sum(1) > _BEND)
        normal = normal * area[:, None]
        for _ in range(2):
            normal = normal + near @ normal
        self._normal = normal / np.linalg.norm(normal, axis=1)[:, None].clip(1e-300)

    def patch(self, face: int) -> Array:
        """The flat patch around a face: where the surface, with its roughness smoothed
        out, faces the same way to within 20 degrees."""
        normal = self._normal[self._polygon.searchsorted(face)]
        # A face without area joins, and so does one that is wound the other way.
        cosine = np.abs(self._normal @ normal)
        return self._grow(face, (cosine > _TILT) | ~self._normal.any(1))

    def region(self, face: int, labels: Array) -> Array:
        """The faces around one that have the same label."""
        return self._grow(face, (labels == labels[face])[self._polygon])

    def _graph(self, is_linked: Array) -> sp.csr_array:
        a, b = self._links[:, is_linked]
        return sp.csr_array((np.ones(len(a)), (a, b)), (len(self._polygon),) * 2)

    def _grow(self, face: int, may_join: Array) -> Array:
        graph = self._graph(may_join[self._links[1]])
        first = self._polygon.searchsorted(face)
        reached = breadth_first_order(graph, first, return_predecessors=False)
        return np.unique(self._polygon[reached])
