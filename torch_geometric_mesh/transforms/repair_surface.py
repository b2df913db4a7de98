import torch

from ..data import MeshData
from ..geometry import repair_surface
from .base import MeshTransform
from .orient_faces import reverse_faces
from .stand_in import place, stand_in


class RepairSurface(MeshTransform):
    """Returns a stand-in for a mesh that does not depend on how that is stored.

    It closes the tiny gaps of a soup through ``weld``, keeps one of each repeated or
    two-sided face, leaves out collapsed faces and far floaters, and winds the rest
    alike whatever their stored windings. Faces keep their order and their attributes.

    ``source_node`` ``[F]`` then gives the stand-in's face for each original face, so
    ``labels[mesh.source_node]`` labels all of those. A floater takes a near face.

    Args:
        kind: A ``'shape'`` is wound outward. A ``'scene'`` is wound upward, so apply
            :class:`Upright` first unless its vertical is z.
    """

    def __init__(self, kind: str = 'shape') -> None:
        if kind not in ('shape', 'scene'):
            raise ValueError(f"'kind' must be 'shape' or 'scene', got {kind!r}")
        self.kind = kind

    def forward(self, data: MeshData) -> MeshData:
        # Beside a far floater, 'pos' has lost digits that these still have.
        points = data.coordinates()
        repair = repair_surface(points, data.welded_face, self.kind == 'scene')
        data.weld = repair.weld[data.weld]
        out = data
        if len(repair.kept) < data.num_nodes:
            out = data.subgraph(repair.kept)
            place(out, out.coordinates())
            if 'y' in data and data.level('y') == 'face' and data.y.dim() == 1:
                out.y = _with_labels_of_copies(data.y, repair.copy)[repair.kept]
        if repair.backward.any():
            reverse_faces(out, repair.backward)
        return stand_in(out, data, repair.source)


def _with_labels_of_copies(y: torch.Tensor, copy: torch.Tensor) -> torch.Tensor:
    """Only one side of a two-sided face may be labelled."""
    return y.where(y != -1, y.scatter_reduce(0, copy, y, 'amax'))
