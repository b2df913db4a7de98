from functools import cached_property

import numpy as np
import robust_laplacian
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components
from torch import Tensor

from ..utils.arrays import Array, mesh_arrays
from .weld import used_vertices, weld_vertices

MAX_VERTICES = 4_000_000


class Surface:
    """A mesh as differential operators need it: welded, without unused vertices or
    faces that repeat a vertex, and with the vertices of each component consecutive.

    Attributes:
        pos: ``[U, 3]``, in units of the mean edge length, ``unit``.
        face: ``[3, F']``.
        index: ``[V]``: each given vertex's number here, or -1 if it is unused.
        vertex: ``[U]``: the given vertex for each vertex here.
        component: ``[U]``, ascending. Vertices that only dropped faces use are
            components of their own, and come last.
        ptr: Where each component starts and ends, ``[C + 1]``.
    """

    def __init__(self, pos: Tensor | Array, face: Tensor | Array) -> None:
        points, faces = mesh_arrays(pos, face)
        weld = weld_vertices(points).numpy()
        vertex, faces = (x.numpy() for x in used_vertices(weld[faces]))
        faces = faces[:, (faces != np.roll(faces, 1, axis=0)).all(0)]
        size = len(vertex)
        count, label = connected_components(
            _graph(faces, np.ones(faces.size), size), False
        )
        alone = np.bincount(label, minlength=count)[label] == 1
        order = np.argsort(label + count * alone, kind='stable')
        rank = np.empty_like(order)
        rank[order] = np.arange(size)

        self.vertex, self.face = vertex[order], np.ascontiguousarray(rank[faces])
        self.index = np.full(len(points), -1)
        self.index[self.vertex] = np.arange(size)
        self.index = self.index[weld]
        starts = np.diff(label[order], prepend=-1) != 0
        self.component = np.cumsum(starts) - 1
        self.ptr = np.append(np.flatnonzero(starts), size)
        self._connected = size - int(alone.sum())

        points = points[self.vertex]
        sides = points[np.roll(self.face, -1, axis=0)] - points[self.face]
        length = np.linalg.norm(sides, axis=2)
        self.unit = float(length.mean()) if length.size else 1.0
        self.pos = (points - points[:1]) / self.unit
        self.length = length / self.unit  # [3, F']: from each corner to the next.

    def __len__(self) -> int:
        return len(self.pos)

    def graph(self) -> sp.csr_array:
        """The length of each edge, in one direction or both."""
        ones = _graph(self.face, np.ones(self.face.size), len(self))
        total = _graph(self.face, self.length.ravel(), len(self))
        total.data /= ones.data
        return total

    @cached_property
    def operators(self) -> tuple[sp.csc_array, Array]:
        """The tufted Laplacian ``[U, U]`` and the lumped mass ``[U]``."""
        mass = np.zeros(len(self))
        if self._connected == 0:
            return sp.csc_array((len(self), len(self))), mass
        if self._connected > MAX_VERTICES:
            raise ValueError(
                f'the mesh has {self._connected:,} vertices, and the limit for a '
                f'Laplacian is {MAX_VERTICES:,}; simplify it, or use NoMeFormer'
            )
        points, faces = self.pos[: self._connected], np.ascontiguousarray(self.face.T)
        stiffness, lumped = robust_laplacian.mesh_laplacian(points, faces)
        stiffness = sp.csc_array(stiffness)
        stiffness.resize(len(self), len(self))
        mass[: self._connected] = lumped.diagonal()
        return stiffness, mass

    def to_given(self, values: Array, unused: float = 0.0) -> Array:
        """Maps values ``[U, ...]`` back to the given vertices, ``[V, ...]``."""
        filler = np.full((1, *values.shape[1:]), unused, values.dtype)
        return np.concatenate([values, filler])[self.index]


def _graph(face: Array, values: Array, size: int) -> sp.csr_array:
    ends = np.stack([face.ravel(), np.roll(face, -1, axis=0).ravel()]).astype(np.int32)
    return sp.csr_array((values, tuple(ends)), shape=(size, size))
