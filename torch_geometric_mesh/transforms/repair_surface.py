import torch

from ..data import MeshData
from ..geometry import repair_surface
from .base import MeshTransform
from .orient_faces import reverse_faces
from .stand_in import place, stand_in


class RepairSurface(MeshTransform):
    """Returns a cleaned copy of a mesh, which does not depend on how the surface was
    stored.

    It closes the tiny gaps of a triangle soup by updating ``weld``, and keeps one copy
    of each repeated or two-sided face. It leaves out collapsed faces, and floaters:
    small pieces far from the rest. The remaining faces are wound consistently, whatever
    their stored windings, and keep their order and their attributes.

    ``source_node`` ``[F]`` maps each original face to a face of the result, so
    ``labels[mesh.source_node]`` labels all original faces. A collapsed face or a
    floater is mapped to a face near it.

    Args:
        kind: A ``'shape'`` is wound outward. A ``'scene'`` is wound upward, so apply
            :class:`Upright` first unless its vertical is z.
    """

    def __init__(self, kind: str = 'shape') -> None:
        if kind not in ('shape', 'scene'):
            raise ValueError(f"'kind' must be 'shape' or 'scene', got {kind!r}")
        self.kind = kind

    def forward(self, data: MeshData) -> MeshData:
        # A far floater costs the float32 'pos' digits that the coordinates still have.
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
    """Gives an unlabelled face the label of a copy of it, since a two-sided face may be
    labelled on one side only."""
    return y.where(y != -1, y.scatter_reduce(0, copy, y, 'amax'))
