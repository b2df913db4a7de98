"""The side of a scene's cells, from its labels, its detail and the budget."""

import math
from statistics import fmean, median

from ...data import MeshData
from ...geometry import face_areas_normals
from ...geometry.cells import PIXELS_PER_CELL
from ...geometry.label_scale import border_chance
from ...io.texture import texture_exists
from ...transforms.colored_surface import mesh_texel_size
from .traits import Traits

# The number of cells that five minutes of training on a CPU can use.
_CELLS = 3_000_000
# The share of steps one cell long that may cross a border between classes.
_BORDER_SHARE = 0.04
_LEAST_ACROSS = 48  # The fewest cells along the side of a mesh.
_MOST_MESHES = 8  # The most meshes whose labels are measured.


def cell_size(data: Traits) -> float:
    """Returns the largest side of a cell that resolves the labelled parts, but no finer
    than half a face, and no finer than the budget can cover."""
    if not data.meshes:
        return 2 * data.face_size
    area = fmean(float(face_areas_normals(m.pos, m.face)[0].sum()) for m in data.meshes)
    count = _CELLS * math.sqrt(max(data.effort, 1))
    size = max(math.sqrt(area * data.num_meshes / count), data.face_size / 2)
    largest = max(math.sqrt(area) / _LEAST_ACROSS, size)

    some = data.meshes[:: -(-len(data.meshes) // _MOST_MESHES)]
    if not all('y' in mesh for mesh in some):
        return size
    # Over a short step, the chance of crossing a border grows with its length.
    change = fmean(border_chance(m.pos, m.face, m.y, largest / 4) for m in some)
    size = max(size, largest * min(_BORDER_SHARE / max(4 * change, 1e-9), 1))
    textured = [mesh for mesh in some if data.textured and _has_images(mesh)]
    if textured:  # Points that lie on the texels see them without aliasing.
        native = PIXELS_PER_CELL * median(map(mesh_texel_size, textured[:3]))
        size = native if 0.75 < size / native < 1.33 else size
    return float(f'{size:.2g}')


def _has_images(mesh: MeshData) -> bool:
    paths = mesh.get('texture_paths', [])
    return bool(paths) and all(map(texture_exists, paths))
