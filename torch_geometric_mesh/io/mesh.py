import warnings
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
import torch
from torch_geometric.data import Data

from ..data import MeshData, as_mesh
from ..data.convert import single_mesh
from ..geometry.kind import find_kind
from ..geometry.vertical import find_vertical, parse_vertical
from ..utils.arrays import Array, to_array
from ..utils.errors import naming
from ..utils.files import PathLike, atomic_write, one_line
from ._added import add_results
from .convert import from_mesh, polygon_starts, to_mesh
from .formats import format_of, read_polygons
from .labels import LabelSource, find_labels
from .palette import Palette
from .polygons import Labels, Polygons, Target


def read_mesh(path: PathLike, labels: LabelSource | None = None) -> MeshData:
    """Reads an OBJ, PLY, OFF, STL, glTF, GLB or VTP file, keeping its faces' order.

    Polygons are cut into triangles, and ``polygon`` names each one's face in the
    file. Colours and properties are in ``channels``. Images are not opened until a
    transform asks for them.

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
        mesh = to_mesh(polygons)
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
    data: Data,
    path: PathLike,
    *,
    palette: Palette | None = None,
    ascii: bool = False,
    comments: Sequence[str] = (),
    up: str | Sequence[float] | None = None,
    self_contained: bool = False,
) -> None:
    """Writes a mesh in the format of its suffix, whole or not at all.

    PLY and VTP hold everything: polygons, float64 coordinates, ``y`` with its names
    and colours, ``confidence``, textures, ``channels``, and attributes of your own on
    faces and vertices. A warning names whatever is left out. A channel whose name is
    needed for ``y``, ``confidence`` or the class colours gets the prefix ``original_``.

    Args:
        data: One mesh.
        path: The new file. An OBJ's materials go to ``<path>.mtl``. No other file is
            replaced: if a name is taken, what goes beside the mesh gets another.
        palette: An RGB colour, in 0..255, for each class.
        ascii: Whether a PLY or VTP is text.
        comments: Lines of text for the header. STL has none.
        up: The mesh's vertical, such as ``'z'``, ``'-y'`` or a vector, by which a GLB
            stands upright in viewers. By default it is found for a scene, and a shape
            is left as it is. The coordinates that are read back do not change.
        self_contained: Whether to copy all images beside the mesh, so that its folder
            can be moved. A GLB always holds its images.
    """
    path = Path(path)
    with naming(path):
        form = format_of(path)
        single_mesh(data, 'write_mesh')
        mesh = as_mesh(data)
        mesh.validate()
        if mesh.num_nodes == 0:
            raise ValueError('the mesh has no faces')
        cut = 'polygons' in form.lacks and 'polygon' in mesh
        cut = cut and not polygon_starts(mesh).all()
        if cut:
            del mesh.polygon
        polygons, confidence, lost = from_mesh(mesh)
        lost += ['polygons'] * cut + _remove(polygons, form.lacks)
        named = 'properties' not in form.lacks
        if confidence is not None and not named:
            lost.insert(0, 'confidence')
        if lost:
            message = f'{path}: written without its {", ".join(dict.fromkeys(lost))}'
            hint = '' if named else '; PLY holds more'
            warnings.warn(message + hint, stacklevel=2)

        polygons.comments = [one_line(comment) for comment in comments]
        # Without face colours, classes show on the vertices if that hides nothing.
        plain = polygons.vertex_colors is None and not polygons.texture_paths
        on_vertices = named or (plain and 'face colours' in form.lacks)
        add_results(polygons, confidence, palette, named, on_vertices)
        vertical = _vertical(mesh, up) if form.upright else None
        with atomic_write(path) as file:
            form.write(polygons, file, Target(path, ascii, vertical, self_contained))


def _remove(mesh: Polygons, lacks: tuple[str, ...]) -> list[str]:
    """Takes out what a format cannot hold, and names it."""
    lost = []
    if 'properties' in lacks and 'label' in mesh.labels:
        lacks += ('face colours',)  # The labels take their place.
        if np.array_equal(
            mesh.face_values.get('label', []), mesh.labels['label'].values
        ):
            del mesh.face_values['label']
    if 'labels' in lacks and 'label' in mesh.labels:
        lost.append('labels')
        del mesh.labels['label']
    if 'texture' in lacks and mesh.texture_paths:
        lost.append('texture')
        mesh.texture_paths, mesh.texture_id = [], None
    for level, values in (('face', mesh.face_values), ('vertex', mesh.vertex_values)):
        for name in list(values):
            kind = f'{level} colours' if name == 'color' else 'properties'
            if kind in lacks:
                lost.append(kind if name == 'color' else name)
                del values[name]
    return lost


def _vertical(mesh: MeshData, up: str | Sequence[float] | None) -> Array | None:
    """The given vertical, or else a scene's own."""
    if up is not None:
        return parse_vertical(up)
    pos = mesh.coordinates()
    with suppress(ValueError):  # Longitude and latitude have none, but can be written.
        if find_kind([(pos, mesh.face, None)]) == 'scene':
            return to_array(find_vertical(pos, mesh.face))
    return None
