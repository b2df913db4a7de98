"""A mesh as files hold it: what every reader returns and every writer takes."""

import re
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..utils.arrays import Array, ragged_range
from ..utils.files import one_line

Values = dict[str, Array]

MAX_NAMED_ID = 65_535


class Labels(NamedTuple):
    """An id for each face, or each vertex, of a file. ``names[id]`` is its name, if
    known."""

    values: Array
    names: list[str]
    per_vertex: bool = False
    by_name: bool = False  # The file has only names, and the ids are their indices.


def labels_by_name(code: Array, names: list[str]) -> Labels:
    """Builds labels from indices ``code`` into ``names``. The names that occur are
    renumbered in sorted order, and -1 stays -1."""
    occurs = np.bincount(code[code >= 0])
    used = sorted({names[i] for i in np.flatnonzero(occurs).tolist()})
    rank = {name: i for i, name in enumerate(used)}
    values = np.array([rank.get(name, -1) for name in names] + [-1])[code]
    return Labels(values, used, by_name=True)


def name_comments(names: list[str]) -> list[str]:
    """Returns comments ``label <id> <name>``, with which SUM's files name classes."""
    if len(names) > MAX_NAMED_ID + 1:
        raise ValueError(
            f'class {len(names) - 1} is named; the limit is {MAX_NAMED_ID}'
        )
    named = (p for p in enumerate(names) if p[1] != str(p[0]) or p[0] == len(names) - 1)
    return [f'label {i} {one_line(name)}' for i, name in named]


def commented_names(comments: Iterable[str]) -> list[str]:
    """Returns the class names, by id, from the comments of :func:`name_comments`."""
    matches = (
        re.fullmatch(r'[\s#]*label\s+(\d{1,9})\s+(\S.*?)\s*', c) for c in comments
    )
    names = {int(match[1]): match[2] for match in matches if match}
    if max(names, default=0) > MAX_NAMED_ID:
        raise ValueError(f'class {max(names)} is named; the limit is {MAX_NAMED_ID}')
    return [names.get(i, str(i)) for i in range(max(names, default=-1) + 1)]


class Material(NamedTuple):
    color: tuple[int, ...] = (-1, -1, -1)  # In 0..255, or negative for none.
    image: str | None = None
    # The rest of the material, kept for writing the same format again: the other lines
    # of an MTL file, each with the image that it ends in, or a glTF material's entries.
    statements: tuple[tuple[str, str | None], ...] = ()
    entries: Mapping[str, Any] = {}


class Target(NamedTuple):
    """Where and how a mesh is to be written."""

    path: Path
    ascii: bool = False
    up: Array | None = None  # The mesh's vertical, for formats that prescribe one.
    self_contained: bool = False
    linked: bool = False  # Whether a glTF file refers to its images, not embeds them.


@dataclass
class Polygons:
    """The content of a mesh file, with ``V`` vertices and ``P`` faces that have ``N``
    corners in all. Faces may have any number of corners."""

    pos: Array  # [V, 3] float64
    index: Array  # [N]: the vertices of all faces, one face after the other
    size: Array  # [P]: each face's number of corners
    uv: Array | None = None  # [N, 2]
    texture_id: Array | None = None  # [P]
    texture_paths: list[str] = field(default_factory=list)
    labels: dict[str, Labels] = field(default_factory=dict)  # By their source.
    colors: Array | None = None  # [P, 3]: a face's or its material's; -1 for none
    face_values: Values = field(default_factory=dict)  # [P] or [P, C]
    vertex_values: Values = field(default_factory=dict)  # [V] or [V, C]
    materials: dict[str, Material] = field(default_factory=dict)
    comments: list[str] = field(default_factory=list)
    ascii: bool = False  # Whether the file is text, where its format has a choice.
    normals: Array | None = None  # [N, 3]: those of an OBJ or a glTF
    up: Array | None = None  # The vertical, if the file records it.
    usual_up: str = 'z'  # The axis that usually points up in its format.
    unread: list[str] = field(default_factory=list)  # What was skipped in reading.

    @property
    def start(self) -> Array:
        """Where each face begins in ``index``."""
        return np.cumsum(self.size) - self.size

    @property
    def vertex_colors(self) -> Array | None:
        return self.vertex_values.get('color')

    @property
    def confidence(self) -> Array | None:
        values = self.face_values.get('confidence')
        return values if values is not None and values.ndim == 1 else None


def named_parts(mesh: Polygons, label_sources: Container = ()) -> list[str]:
    """Returns which of a file's materials, groups, objects and arrays of strings divide
    its faces, other than the ``label_sources``, worded for a warning of their loss."""
    if 'label' in mesh.labels and 'group' in mesh.labels:
        return []  # These groups and materials were written to hold the labels.
    names = []
    for source, labels in mesh.labels.items():
        if not labels.by_name or source in label_sources:
            continue
        # Materials that only tell images apart live on in 'texture_id'.
        textures = len(mesh.texture_paths) if source == 'material' else 0
        if len(labels.names) > textures + 1:
            names.append(f"'{source}' names")
    return names


def strip_triangles(start: Array, size: Array) -> tuple[Array, Array]:
    """Triangulates strips, with each triangle wound like the first of its strip.
    Returns the positions of the triangles' corners ``[T, 3]``, and their strips
    ``[T]``."""
    count = np.maximum(size - 2, 0)
    strip = np.repeat(np.arange(len(size)), count)
    first = ragged_range(start, count)
    odd = (first - start[strip]) % 2 == 1
    return first[:, None] + np.where(odd[:, None], [2, 1, 0], [0, 1, 2]), strip


def join(parts: Sequence[Polygons]) -> Polygons:
    """Joins meshes into one, without their labels and comments."""
    offsets = np.cumsum([0, *(len(part.pos) for part in parts)])
    out = Polygons(
        np.concatenate([part.pos for part in parts]),
        np.concatenate([part.index + offset for part, offset in zip(parts, offsets)]),
        np.concatenate([part.size for part in parts]),
        face_values=_join_values([(p.face_values, len(p.size)) for p in parts]),
        vertex_values=_join_values([(p.vertex_values, len(p.pos)) for p in parts]),
        materials={k: v for part in parts for k, v in part.materials.items()},
    )
    out.unread = list(dict.fromkeys(name for part in parts for name in part.unread))
    if len(normals := [p.normals for p in parts if p.normals is not None]) == len(
        parts
    ):
        out.normals = np.concatenate(normals)
    elif normals:
        out.unread.append('normals')
    if any(part.uv is not None for part in parts):
        uvs = [np.zeros((len(p.index), 2)) if p.uv is None else p.uv for p in parts]
        number: dict[str, int] = {}
        ids = []
        for part in parts:
            places = [number.setdefault(p, len(number)) for p in part.texture_paths]
            own = (
                np.zeros_like(part.size) if part.texture_id is None else part.texture_id
            )
            ids.append(np.array([*places, -1])[own])
        out.uv, out.texture_paths = np.concatenate(uvs), list(number)
        out.texture_id = np.concatenate(ids)
    return out


def _join_values(parts: Sequence[tuple[Values, int]]) -> Values:
    """Concatenates the named values of parts. A part that lacks one is filled with
    white for colours, NaN for floats, -1 for signed and 0 for unsigned integers."""
    out = {}
    for name, model in {k: v for values, _ in parts for k, v in values.items()}.items():
        fill = (
            255 if name == 'color' else {'f': np.nan, 'i': -1}.get(model.dtype.kind, 0)
        )
        out[name] = np.concatenate(
            [
                values[name]
                if name in values
                else np.full((rows, *model.shape[1:]), fill, model.dtype)
                for values, rows in parts
            ]
        )
    return out


def unused_name(name: str, taken: Iterable[str]) -> str:
    """Returns ``name``, with a number after it if it is taken."""
    taken = set(taken)
    names = (f'{name}_{i}' if i > 1 else name for i in range(1, len(taken) + 2))
    return next(name for name in names if name not in taken)


def narrowed(values: Array) -> Array:
    """Converts 64-bit integers, which few programs read, to int32 or else float64, if
    that keeps them exact."""
    if values.dtype.kind in 'iu' and values.itemsize == 8:
        for dtype, limit in ((np.int32, 2**31), (np.float64, 2**53)):
            if -limit <= int(values.min()) and int(values.max()) < limit:
                return values.astype(dtype)
    return values
