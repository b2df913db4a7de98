import warnings
from pathlib import Path

import torch
from torch_geometric.data import Data

from ..data import MeshData, as_mesh
from ..data.convert import single_mesh
from ..utils.errors import naming
from ..utils.files import PathLike, atomic_write
from ._limits import check_limits
from ._table import integers
from ._trimesh import read_trimesh, write_trimesh
from .labels import LabelSource, find_labels
from .obj import read_obj, write_obj
from .off import read_off, write_off
from .palette import Palette, label_colors
from .ply import read_ply, write_ply
from .polygons import Labels, Polygons
from .texture import texture_reference

# Each format's reader, its writer, and what it cannot hold.
_EXTRAS = ('labels', 'confidence', 'texture', 'polygons')
_FORMATS = {
    '.obj': (read_obj, write_obj, ('confidence',)),
    '.ply': (read_ply, write_ply, ()),
    '.off': (read_off, write_off, ('confidence', 'texture')),
    '.stl': (read_trimesh, write_trimesh, _EXTRAS),
    '.glb': (read_trimesh, write_trimesh, _EXTRAS),
}
MESH_SUFFIXES = tuple(_FORMATS)


def _suffix(path: Path) -> str:
    if path.suffix.lower() not in _FORMATS:
        raise ValueError(f'the name must end in one of {", ".join(_FORMATS)}')
    return path.suffix.lower()


def read_polygons(path: Path) -> Polygons:
    read = _FORMATS[_suffix(path)][0]
    check_limits(path)
    return read(path)


def read_mesh(path: PathLike, labels: LabelSource | None = None) -> MeshData:
    """Reads an OBJ, PLY, OFF, STL or GLB file, keeping its faces' order.

    Polygons are cut into triangles, and ``polygon`` names each one's face in the
    file. Images are not opened until a transform asks for them.

    Args:
        path: The mesh file.
        labels: Where ``y`` comes from. By default it is the PLY property
            ``label`` or what :func:`write_mesh` stored, if there is any. Otherwise
            give a label file (see :func:`read_labels`), an array, or the name of a
            PLY property: ids are kept, and per-vertex ones are voted onto faces.
            With ``'material'``, ``'group'``, ``'object'`` or ``'color'``, names
            are numbered in sorted order and listed in ``class_names``.

    Raises:
        ValueError: The file is broken. The message names it and the cause.
    """
    path = Path(path)
    with naming(path):
        polygons = read_polygons(path)
        mesh = polygons.to_mesh()
        if labels is None and 'label' not in polygons.labels:
            return mesh
        return labelled(
            mesh, find_labels(polygons, 'label' if labels is None else labels)
        )


def labelled(mesh: MeshData, labels: Labels) -> MeshData:
    mesh.y, mesh.class_names = (
        torch.from_numpy(labels.values)[mesh.polygon],
        labels.names,
    )
    return mesh


def write_mesh(
    data: Data, path: PathLike, *, palette: Palette | None = None, ascii: bool = False
) -> None:
    """Writes a mesh in the format of its suffix, whole or not at all.

    PLY holds everything: polygons, float64 coordinates, ``y`` with its names and
    colours, ``confidence`` and textures, which are referred to where they lie.
    A warning names whatever another format cannot hold.

    Args:
        data: One mesh.
        path: The new file. An OBJ's materials go to ``<path>.mtl``.
        palette: An RGB colour, in 0..255, for each class.
        ascii: Whether a PLY is text.
    """
    path = Path(path)
    with naming(path):
        suffix = _suffix(path)
        _, write, lacks = _FORMATS[suffix]
        single_mesh(data, 'write_mesh')
        mesh = as_mesh(data)
        mesh.validate()
        if mesh.num_nodes == 0:
            raise ValueError('the mesh has no faces')
        has = {
            'labels': 'y' in mesh and mesh.level('y') == 'face',
            'confidence': 'confidence' in mesh,
            'texture': bool(mesh.get('texture_paths')),
            'polygons': 'polygon' in mesh and bool((mesh.polygon.diff() == 0).any()),
        }
        if lost := [name for name in lacks if has[name]]:
            message = f'{path}: written without its {", ".join(lost)}; PLY holds all'
            warnings.warn(message, stacklevel=2)
        if 'polygons' in lost:
            del mesh.polygon
        if 'texture' in lost:
            del mesh.texture_paths

        polygons = Polygons.from_mesh(mesh)
        if found := polygons.labels.get('label'):
            values = integers(found.values, 'a label')
            polygons.labels['label'] = found._replace(values=values)
            polygons.colors = label_colors(values, palette)
        polygons.texture_paths = [
            texture_reference(texture, path, number)
            for number, texture in enumerate(polygons.texture_paths)
        ]
        with atomic_write(path) as file:
            if suffix == '.ply':
                write_ply(polygons, file, path, ascii)
            else:
                write(polygons, file, path)
