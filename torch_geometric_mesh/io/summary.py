from pathlib import Path
from typing import Any

import numpy as np

from ..geometry import face_areas_normals
from ..geometry.adjacency import edge_fans
from ..geometry.surface import Surface
from ..utils.errors import naming
from ..utils.files import PathLike
from .convert import to_mesh
from .discover import label_sources
from .labels import find_labels
from .mesh import read_polygons
from .palette import label_names
from .polygons import Labels
from .texture import texture_exists


def inspect_mesh(path: PathLike) -> dict[str, Any]:
    """A mesh file's sizes, extent, defects, textures and labels, in plain values.

    Components and edges are counted after welding. ``labels`` holds, for each source
    that training would consider, the number of the file's faces with each label.
    """
    path = Path(path)
    with naming(path):
        polygons = read_polygons(path)
        mesh = to_mesh(polygons)
        labels = {
            getattr(source, 'name', source): _histogram(find_labels(polygons, source))
            for source in label_sources(path, polygons)
        }
    surface = Surface(mesh.file_pos, mesh.face)
    used = polygons.pos[surface.vertex]
    fan = np.diff(edge_fans(surface.face)[1])
    area = face_areas_normals(mesh.file_pos, mesh.face)[0]
    return {
        'faces': len(polygons.size),
        'triangles': mesh.num_nodes,
        'vertices': mesh.num_vertices,
        'distinct used vertices': len(surface),
        'minimum': used.min(0).tolist(),
        'maximum': used.max(0).tolist(),
        'extent': np.ptp(used, axis=0).tolist(),
        'area': float(area.sum()),
        'triangles without area': int((area == 0).sum()),
        'components': len(surface.ptr) - 1,
        'boundary edges': int((fan == 1).sum()),
        'non-manifold edges': int((fan > 2).sum()),
        'textures': {
            texture: 'found' if texture_exists(texture) else 'missing'
            for texture in mesh.texture_paths
        },
        'labels': labels,
    }


def _histogram(labels: Labels) -> dict[str, int]:
    ids, counts = np.unique(labels.values.clip(-1), return_counts=True)
    names = [
        name if labels.by_name or name == str(i) else f'{i} {name}'
        for i, name in enumerate(labels.names)
    ]
    return dict(zip(label_names(ids.tolist(), names), counts.tolist()))
