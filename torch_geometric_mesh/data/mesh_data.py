import copy
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import Batch
from torch_geometric.data.data import DataEdgeAttr, DataTensorAttr, warn_or_raise
from torch_geometric.data.storage import GlobalStorage
from torch_geometric.utils import scatter, subgraph

from ..geometry import face_centroids, weld_vertices
from ..geometry.weld import used_bounds
from ..utils.arrays import Array, mesh_arrays
from .channels import Channels
from .structure import StructuredData, owner

_LEVELS = {
    **dict.fromkeys(['pos', 'file_pos', 'weld', 'normal'], 'vertex'),
    **dict.fromkeys(['face', 'x', 'y', 'tex', 'hks', 'cluster', 'batch'], 'face'),
    **dict.fromkeys(['uv', 'texture_id', 'polygon', 'corner', 'confidence'], 'face'),
    **dict.fromkeys(['eigenvectors', 'texels', 'image'], 'face'),
    **dict.fromkeys(['origin', 'ptr'], 'mesh'),
}
_PREFIXES = ('vertex', 'face', 'edge', 'mesh')
_ON_CPU = ('origin', 'file_pos')  # float64, which some devices lack.


class MeshData(StructuredData):
    """A triangle mesh whose nodes are its faces.

    ``x``, ``y``, ``batch`` and ``edge_index`` belong to faces, so stock PyG layers run
    on it. ``pos`` ``[V, 3]`` and ``face`` ``[3, F]`` keep PyG's meaning, so stock
    transforms augment it. ``docs/data.md`` lists the other attributes.

    To say what an attribute of your own belongs to, start its name with ``vertex_``,
    ``face_``, ``edge_`` or ``mesh_``. Otherwise its length is compared with the numbers
    of faces, vertices and edges, in that order.
    """

    @classmethod
    def from_coordinates(
        cls, coordinates: Tensor | Array, face: Tensor | Array, **kwargs: Any
    ) -> Self:
        """Builds a mesh from float64 coordinates without losing precision.

        ``origin`` becomes the centre of the faces' bounding box, and ``pos``
        the float32 offset from it.
        """
        points, faces = map(torch.from_numpy, mesh_arrays(coordinates, face))
        origin = torch.from_numpy(
            used_bounds(points.numpy(), faces.numpy()).mean(0)[None]
        )
        pos = torch.sub(
            points, origin, out=torch.empty_like(points, dtype=torch.float32)
        )
        if not np.isfinite(pos.numpy()).all():
            raise ValueError('the coordinates span more than float32 holds')
        weld = weld_vertices(points)
        return cls(
            pos=pos, face=faces, origin=origin, file_pos=points, weld=weld, **kwargs
        )

    def __setattr__(self, key: str, value: Any) -> None:
        super().__setattr__(key, value)
        if key == 'face' and isinstance(value, Tensor) and value.dim() == 2:
            # Stored, since collation ignores a property.
            self.num_nodes = value.size(1)

    def __setitem__(self, key: str, value: Any) -> None:
        setattr(self, key, value)

    def __inc__(self, key: str, value: Any, *args: Any, **kwargs: Any) -> Any:
        if key in ('face', 'weld'):
            return self.num_vertices
        if key == 'cluster':
            return self.num_clusters
        return super().__inc__(key, value, *args, **kwargs)

    @property
    def num_vertices(self) -> int:
        return self.pos.size(0)

    @property
    def num_clusters(self) -> int:
        if 'cluster' not in self:
            raise ValueError("the mesh has no 'cluster'; apply KMeansClusters first")
        return int(self.cluster.max()) + 1 if self.cluster.numel() else 0

    @property
    def welded_face(self) -> Tensor:
        """``face`` with the vertices that share a position merged, ``[3, F]``."""
        if 'weld' not in self:
            return self.face
        return self.weld.index_select(0, self.face.flatten()).view(self.face.shape)

    def channel(self, name: str) -> Tensor:
        """Returns the channel ``name`` as float32 for each face, ``[F, C]``.

        A vertex channel is averaged over each face's corners. For a batch, the values
        of its meshes are concatenated.
        """
        if isinstance(self, Batch):
            return torch.cat([mesh.channel(name) for mesh in self.to_data_list()])
        channels = self.get('channels', Channels())
        if name not in channels:
            names = ', '.join({**channels.face, **channels.vertex}) or 'none'
            raise ValueError(f'the mesh has no property {name!r}; it has {names}')
        values = channels.face.get(name, channels.vertex.get(name))
        values = values.reshape(len(values), -1).to(self.pos.device, torch.float32)
        return values if name in channels.face else face_centroids(values, self.face)

    def centroids(self) -> Tensor:
        """Returns each face's centroid, ``[F, 3]``, relative to ``origin``."""
        return face_centroids(self.pos, self.welded_face)

    def cluster_centers(self) -> Tensor:
        """Returns the mean of each cluster's face centroids, ``[K, 3]``."""
        size = self.num_clusters
        # A float32 sum over thousands of faces would lose centimetres.
        centroid = self.centroids().cpu().double()
        return scatter(centroid, self.cluster.cpu(), 0, size, 'mean').to(self.pos)

    def coordinates(self) -> Tensor:
        """Returns ``pos + origin`` in float64, ``[V, 3]``, on the CPU.

        Vertices that have not been moved since reading get the file's exact numbers.
        """
        pos = self.pos.detach().cpu()
        origin = self.get('origin', torch.zeros(1, 3)).double()
        if len(origin) != 1:
            raise ValueError('a batch has several origins; call to_data_list() first')
        moved = pos.double() + origin
        if 'file_pos' not in self or self.file_pos.shape != pos.shape:
            return moved
        unchanged = (self.file_pos - origin).to(pos.dtype) == pos
        return torch.where(unchanged, self.file_pos, moved)

    def level(self, key: str) -> str:
        """Returns what the attribute ``key`` has one entry for: ``'face'``,
        ``'vertex'``, ``'edge'`` or ``'mesh'``."""
        value = self[key]
        if not isinstance(value, Tensor | Array) or value.ndim == 0 or owner(key):
            return 'mesh'
        length = value.shape[self.__cat_dim__(key, value)]
        if key == 'y' and length != self.num_nodes and length == self._num_meshes():
            return 'mesh'
        if key == 'normal' and length == self.num_nodes != self.num_vertices:
            return 'face'
        if key in _LEVELS:
            return _LEVELS[key]
        prefix, underscore, _ = key.partition('_')
        if underscore and prefix in _PREFIXES:
            return prefix
        return next((k for k, n in self._sizes().items() if n == length), 'mesh')

    def _num_meshes(self) -> int:
        return len(self.ptr) - 1 if 'ptr' in self else 1

    def _sizes(self) -> dict[str, int]:
        sizes = {'face': self.num_nodes, 'vertex': self.num_vertices}
        if 'edge_index' in self:
            sizes['edge'] = self.edge_index.size(1)
        return sizes

    def is_node_attr(self, key: str) -> bool:
        return self.level(key) == 'face'

    def is_edge_attr(self, key: str) -> bool:
        return self.level(key) == 'edge'

    def node_attrs(self) -> list[str]:
        return [key for key, _ in self if self.is_node_attr(key)]

    def edge_attrs(self) -> list[str]:
        return [key for key, _ in self if self.is_edge_attr(key)]

    def subgraph(self, subset: Tensor) -> Self:
        """Returns the mesh of the faces in ``subset``, a mask or a list of indices.

        The faces come in the order of ``subset``. Unused vertices are dropped and
        clusters are renumbered. ``polygon`` still refers to the faces of the file.
        """
        for structure in filter(None, map(owner, self.keys())):
            raise ValueError(
                f'the {structure.name} of a mesh cannot be cut; crop before '
                f'{structure.made_by}'
            )
        if subset.dtype == torch.bool:
            if subset.shape != (self.num_nodes,):
                raise ValueError(
                    f'a mask needs shape [{self.num_nodes}], got {list(subset.shape)}'
                )
            subset = subset.nonzero().view(-1)
        vertex, face = self.face[:, subset].unique(return_inverse=True)
        keep = {'face': subset, 'vertex': vertex}
        links = {'face': face}
        if 'edge_index' in self:
            links['edge_index'], _, mask = subgraph(
                subset,
                self.edge_index,
                relabel_nodes=True,
                num_nodes=self.num_nodes,
                return_edge_mask=True,
            )
            keep['edge'] = mask.nonzero().view(-1)

        out = copy.copy(self)
        for key, value in self:
            index = keep.get(self.level(key))
            if index is None or key in links:
                continue
            dim = self.__cat_dim__(key, value)
            if isinstance(value, Tensor):
                out[key] = value.index_select(dim, index.to(value.device))
            else:
                out[key] = value.take(index.cpu().numpy(), dim)
        for key, value in links.items():
            out[key] = value
        if isinstance(out.get('channels'), Channels):
            out.channels = out.channels.select(subset, vertex)
        if 'weld' in out:  # The vertex that others were welded to may be gone.
            group = out.weld.unique(return_inverse=True)[1]
            own = torch.arange(len(vertex), device=group.device)
            out.weld = scatter(own, group, reduce='min')[group]
        if 'cluster' in out:
            out.cluster = out.cluster.unique(return_inverse=True)[1]
        return out

    def validate(self, raise_on_error: bool = True) -> bool:
        """Checks indices, coordinates, and each attribute's length."""
        problem = self._problem()
        if problem is not None:
            warn_or_raise(f'invalid MeshData: {problem}', raise_on_error)
            return False
        return super().validate(raise_on_error)

    def _problem(self) -> str | None:
        if 'pos' not in self or 'face' not in self:
            return (
                "'pos' and 'face' are needed; FaceToEdge and SamplePoints drop 'face'"
            )
        try:
            mesh_arrays(self.pos, self.face)
        except ValueError as error:
            return str(error)
        sizes = self._sizes()
        for key, value in self:
            level = self.level(key)
            if level in sizes:
                length = value.shape[self.__cat_dim__(key, value)]
                if length != sizes[level]:
                    return (
                        f"'{key}' has {length} entries, not one for each {level} "
                        f'({sizes[level]})'
                    )
        return None

    def _movable(self, keys: tuple[str, ...]) -> tuple[str, ...]:
        return keys or tuple(key for key, _ in self if key not in _ON_CPU)

    def to(self, device: Any, *args: str, non_blocking: bool = False) -> Self:
        return super().to(device, *self._movable(args), non_blocking=non_blocking)

    def cuda(self, device: Any = None, *args: str, non_blocking: bool = False) -> Self:
        return super().cuda(device, *self._movable(args), non_blocking=non_blocking)


# Lets ``torch.load`` open a saved mesh without running code from the file.
torch.serialization.add_safe_globals(
    [MeshData, Channels, GlobalStorage, DataTensorAttr, DataEdgeAttr]
)
