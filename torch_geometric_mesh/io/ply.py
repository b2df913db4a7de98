from pathlib import Path
from typing import BinaryIO

import numpy as np

from ..utils.arrays import Array, point_array, ragged_range
from ..utils.files import beside
from ._ply_elements import Column, read_elements, write_elements
from ._table import integers
from .mtl import split_keyword
from .polygons import Labels, Polygons, commented_names, name_comments

_VERTEX_UVS = (('s', 't'), ('u', 'v'), ('texture_u', 'texture_v'))


def read_ply(path: Path) -> Polygons:
    elements, comments = read_elements(path.read_bytes())
    vertex, face = elements.get('vertex', {}), elements.get('face', {})
    pos = _scalars(vertex, 'x', 'y', 'z')
    if pos is None:
        raise ValueError("the file has no 'vertex' element with x, y and z")
    corners = face.get('vertex_indices') or face.get('vertex_index')
    if corners is None or corners.size is None:
        raise ValueError("the file holds no faces: no list 'vertex_indices'")
    index = integers(corners.values, 'a vertex index')
    out = Polygons(point_array(pos), index, corners.size)

    names = commented_names(comments)
    for columns in (vertex, face):  # A face's property wins over a vertex's.
        for name, (values, size) in columns.items():
            if size is None:
                known = names if name == 'label' else []
                out.labels[name] = Labels(values, known, columns is vertex)
    out.colors, out.vertex_colors = _colors(face), _colors(vertex)
    if (confidence := _scalars(face, 'confidence')) is not None:
        out.confidence = confidence[:, 0]

    for keyword, name in map(split_keyword, comments):
        if keyword.lower() == 'texturefile':
            out.texture_paths.append(beside(path, name))
    _read_texture(out, vertex, face)
    return out


def _scalars(columns: dict[str, Column], *names: str) -> Array | None:
    if not all(name in columns and columns[name].size is None for name in names):
        return None
    with np.errstate(invalid='ignore'):
        return np.stack([columns[name].values for name in names], 1, dtype=np.float64)


def _colors(columns: dict[str, Column]) -> Array | None:
    colors = _scalars(columns, 'red', 'green', 'blue')
    return _scalars(columns, 'r', 'g', 'b') if colors is None else colors


def _read_texture(
    out: Polygons, vertex: dict[str, Column], face: dict[str, Column]
) -> None:
    has_uv = np.ones(len(out.size), bool)
    values, size = face.get('texcoord', (np.empty(0), None))
    if size is not None:
        has_uv = size == 2 * out.size
        if not (fits := has_uv | (size == 0)).all():
            at = fits.argmin()
            raise ValueError(
                f"face {at} has {out.size[at]} corners but {size[at]} 'texcoord' values"
            )
        out.uv = values.reshape(-1, 2)
        if not has_uv.all():
            start = np.cumsum(out.size) - out.size
            out.uv = np.zeros((len(out.index), 2))
            out.uv[ragged_range(start[has_uv], out.size[has_uv])] = values.reshape(
                -1, 2
            )
    else:
        found = (_scalars(vertex, *names) for names in _VERTEX_UVS)
        uv = next((uv for uv in found if uv is not None and len(uv)), None)
        if uv is None:
            return
        out.uv = uv.take(out.index, axis=0, mode='clip')  # Indices are checked later.
    if not out.texture_paths:
        return

    number = _scalars(face, 'texnumber')
    if number is None and len(out.texture_paths) > 1:
        raise ValueError("the file names several textures but has no 'texnumber'")
    ids = 0 if number is None else integers(number[:, 0], "'texnumber'")
    out.texture_id = np.where(has_uv, np.maximum(ids, -1), -1)
    if out.texture_id.max(initial=0) >= len(out.texture_paths):
        raise ValueError(
            f"'texnumber' {out.texture_id.max()} is out of range for "
            f'{len(out.texture_paths)} textures'
        )


def write_ply(mesh: Polygons, file: BinaryIO, path: Path, ascii: bool = False) -> None:
    """Writes the properties of SUM's files, with float64 coordinates."""
    vertex = {name: Column(values) for name, values in zip('xyz', mesh.pos.T)}
    face = {'vertex_indices': Column(mesh.index.astype(np.int32), mesh.size)}
    comments = [f'TextureFile {name}' for name in mesh.texture_paths]
    if mesh.uv is not None:
        face['texcoord'] = Column(mesh.uv.ravel(), 2 * mesh.size)
    if mesh.texture_id is not None:
        face['texnumber'] = Column(mesh.texture_id.astype(np.int32))
    if labels := mesh.labels.get('label'):
        face['label'] = Column(labels.values.astype(np.int32))
        if (face['label'].values != labels.values).any():
            raise ValueError('a label does not fit the 32 bits of a PLY int')
        comments += name_comments(labels.names)
    if mesh.confidence is not None:
        face['confidence'] = Column(mesh.confidence)
    if mesh.colors is not None:
        face |= zip(('red', 'green', 'blue'), map(Column, mesh.colors.T))
    write_elements(file, {'vertex': vertex, 'face': face}, comments, ascii)
