from ..data import MeshData
from ..geometry import face_areas_normals
from .base import MeshTransform


class NormalizeArea(MeshTransform):
    """Moves the surface's centre of mass to 0 and scales it to the given area.

    Unlike PyG's ``NormalizeScale``, it does not depend on the mesh's pose, on how
    finely its parts are meshed, or on unused vertices.

    Args:
        area: The new total area.
    """

    def __init__(self, area: float = 1.0) -> None:
        self.area = area

    def forward(self, data: MeshData) -> MeshData:
        area = face_areas_normals(data.pos, data.welded_face)[0]
        if (total := area.sum()) > 0:
            center = (area / total) @ data.centroids()
            data.pos = (data.pos - center) * (self.area / total).sqrt()
        return data
