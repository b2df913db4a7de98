import os
import re
from pathlib import Path
from typing import BinaryIO

import numpy as np

from ..geometry import weld_vertices
from ..utils.arrays import Array, ragged_range
from ..utils.files import atomic_write, beside, one_line
from ._rows import NUMBER, write_matrix, write_rows
from ._table import (
    FACE,
    OTHER,
    UV,
    VERTEX,
    Table,
    decode,
    encode,
)
from .mtl import Material, read_mtl, split_keyword
from .polygons import Labels, Polygons, commented_names, labels_by_name, name_comments

_SOURCES = {'usemtl': 'material', 'g': 'group', 'o': 'object'}
_LABEL_GROUP = re.compile(r'label_(-?\d{1,18})')
_MANGLED = re.compile(r'(?i)\W*(v|vt|f)([^a-z].*)?')
_HEADER = re.compile(rb'(?:\xef\xbb\xbf)?(?:\s*#[^\r\n]*)*')


def read_obj(path: Path) -> Polygons:
    table = Table(path.read_bytes(), obj=True)
    vertex, uv, face, other = (
        np.flatnonzero(table.kind == kind) for kind in (VERTEX, UV, FACE, OTHER)
    )
    pos = table.columns(vertex, 3, 'a coordinate')
    size = table.size[face] // 2
    table.require(face, size >= 3, 'a face is truncated; it needs 3 corners')
    slot = ragged_range(table.first[face], size, 2)
    index = _indices(table, table.values[slot], face, size, vertex, 'vertex')
    out = Polygons(pos, index, size, vertex_colors=table.optional(vertex, 3))

    libraries: list[str] = []
    runs: dict[str, dict[int, str]] = {keyword: {} for keyword in _SOURCES}
    for row, next_face in zip(other.tolist(), np.searchsorted(face, other).tolist()):
        keyword, rest = split_keyword(table.line(row))
        if keyword == 'mtllib':
            libraries += _library_paths(path, rest)
        elif keyword in runs:
            runs[keyword][next_face] = rest
        elif _MANGLED.fullmatch(keyword):  # Skipping it would shift all later indices.
            table.fail(row, 'this is no statement of OBJ')
    for keyword, names in runs.items():
        if names:
            code = np.repeat(np.arange(-1, len(names)), np.diff([0, *names, len(face)]))
            out.labels[_SOURCES[keyword]] = labels_by_name(code, list(names.values()))
    _read_label_groups(out, table.text)

    has_uv = np.zeros(len(face), bool)
    uv_index = table.values[slot + 1]
    if len(uv) and uv_index.any():  # Some exporters write indices but no UVs.
        given = np.add.reduceat(uv_index != 0, np.cumsum(size) - size, dtype=np.int64)
        has_uv = given == size
        table.require(face, has_uv | (given == 0), 'a face is truncated or lacks UVs')
        keep = slice(None) if has_uv.all() else np.repeat(has_uv, size)
        at = _indices(table, uv_index[keep], face[has_uv], size[has_uv], uv, 'UV')
        out.uv = np.zeros((len(index), 2))
        out.uv[keep] = table.columns(uv, 2, 'a UV').take(at, axis=0)
    _apply_materials(out, libraries, has_uv)
    return out


def _indices(
    table: Table, values: Array, face: Array, size: Array, targets: Array, what: str
) -> Array:
    """Resolves indices from 1, and negative ones that count back from the face."""
    with np.errstate(invalid='ignore'):
        index = values.astype(np.int64)
    valid = index == values
    if index.min(initial=0) < 0:
        index += (index < 0) * np.repeat(np.searchsorted(targets, face) + 1, size)
    valid &= (index > 0) & (index <= len(targets))
    if not valid.all():
        cause = f'a {what} index is no whole number or out of range 1..{len(targets)}'
        table.require(np.repeat(face, size), valid, cause)
    index -= 1
    return index


def library_paths(path: Path) -> list[str]:
    """The MTL files that ``path`` names, if it is an OBJ."""
    if path.suffix.lower() != '.obj' or not path.is_file():
        return []
    lines = re.findall(rb'mtllib[ \t]+([^\r\n]*)', path.read_bytes())
    return [mtl for line in lines for mtl in _library_paths(path, decode(line).strip())]


def _library_paths(path: Path, text: str) -> list[str]:
    # One statement may name several files, and a name may hold spaces.
    names = re.split(r'(?<=\.mtl)\s+', text, flags=re.IGNORECASE)
    return [beside(path, name) for name in names if name]


def _read_label_groups(out: Polygons, text: bytes) -> None:
    group = out.labels.get('group')
    if group is None or not group.names:
        return
    ids = [int(m[1]) for m in map(_LABEL_GROUP.fullmatch, group.names) if m]
    if len(ids) == len(group.names):
        header = _HEADER.match(text)
        lines = decode(header.group() if header else b'').splitlines()
        names = commented_names(lines)
        out.labels['label'] = Labels(np.array([*ids, -1])[group.values], names)


def _apply_materials(out: Polygons, libraries: list[str], has_uv: Array) -> None:
    known: dict[str, Material] = {}
    unknown = Material()
    for library in dict.fromkeys(libraries):
        if os.path.isfile(library):
            known |= read_mtl(Path(library))
        else:  # Stands in for its images, so that asking for them names it.
            unknown = Material(image=library)
    code, names, *_ = out.labels.get('material', Labels(np.full(len(has_uv), -1), []))
    materials = [known.get(name, unknown) for name in names]
    # Viewers give a file without ``usemtl`` its library's only material.
    sole = len(known) == 1 and not names
    materials.append(next(iter(known.values())) if sole else Material())

    if any(min(material.color) >= 0 for material in materials):
        out.colors = np.array([m.color for m in materials], np.int16).take(code, 0)
    if out.uv is None:
        return
    out.texture_paths = list(dict.fromkeys(m.image for m in materials if m.image))
    number = {image: i for i, image in enumerate(out.texture_paths)}
    ids = np.array([number.get(material.image or '', -1) for material in materials])
    out.texture_id = np.where(has_uv, ids[code], -1)
    if any((m.scale, m.offset) != (Material.scale, Material.offset) for m in materials):
        at = np.repeat(code, out.size)
        out.uv *= np.array([material.scale for material in materials])[at]
        out.uv += np.array([material.offset for material in materials])[at]


def write_obj(mesh: Polygons, file: BinaryIO, path: Path) -> None:
    """Labels become groups ``label_<id>``, and the colours of untextured faces."""
    count = len(mesh.size)
    labels = mesh.labels.get('label')
    state = np.full((count, 2), -1)  # Each face's texture and label.
    if mesh.texture_id is not None:
        state[:, 0] = mesh.texture_id
    if labels is not None:
        state[:, 1] = labels.values
        file.write(encode([f'# {line}' for line in name_comments(labels.names)]))

    starts = np.flatnonzero(np.r_[True, (state[1:] != state[:-1]).any(1)])
    digits = len(str(len(mesh.texture_paths)))  # So that names sort as ids do.
    materials: dict[str, str] = {}
    headings = dict.fromkeys(starts.tolist(), '')
    for start, (texture, label) in zip(headings, state[starts].tolist()):
        if labels is not None:
            headings[start] = f'g label_{label}\n'
        if texture >= 0:
            name = f'texture_{texture:0{digits}}'
            materials[name] = f'Kd 1 1 1\nmap_Kd {mesh.texture_paths[texture]}'
        elif mesh.colors is not None:
            name = f'label_{label}'
            red, green, blue = mesh.colors[start] / 255
            materials[name] = f'Kd {red:.6f} {green:.6f} {blue:.6f}'
        elif mesh.texture_paths:
            name = 'untextured'
            materials[name] = 'Kd 0.8 0.8 0.8'
        else:
            continue
        headings[start] += f'usemtl {name}\n'
    library = path.with_name(f'{path.name}.mtl')
    if materials:
        file.write(encode([f'mtllib {one_line(library.name)}']))

    write_matrix(file, mesh.pos, 'v ')
    corners, corner = mesh.index + 1, f' {NUMBER}'
    if mesh.uv is not None:
        same = weld_vertices(np.pad(mesh.uv, ((0, 0), (0, 1)))).numpy()
        is_first = same == np.arange(len(same))
        write_matrix(file, mesh.uv[is_first], 'vt ')
        corners, corner = (
            np.stack([corners, np.cumsum(is_first)[same]], 1),
            f' {NUMBER}/{NUMBER}',
        )

    # A row's key holds its size, and which heading, if any, stands above it.
    texts, which = np.unique(['', *headings.values()], return_inverse=True)
    key = mesh.size * len(texts)
    key[starts] += which[1:]
    write_rows(
        file,
        [corners],
        key,
        lambda k: f'{texts[k % len(texts)]}f{corner * (k // len(texts))}',
    )
    if materials:
        with atomic_write(library) as mtl:
            mtl.write(encode([f'newmtl {k}\n{v}\n' for k, v in materials.items()]))
