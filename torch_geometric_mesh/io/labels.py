import os
import re
from pathlib import Path
from tokenize import TokenError

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor

from ..utils.arrays import Array, to_array
from ..utils.errors import naming
from ..utils.files import PathLike, atomic_write
from ._rows import write_matrix
from ._table import Table, integers
from .polygons import Labels, Polygons, labels_by_name

LabelSource = PathLike | Tensor | Array | list[int]

_ERROR_CELL = re.compile(rb'#(?:N/A|NAME\?|(?:DIV/0|NULL|NUM|REF|VALUE)!)')


def read_labels(path: PathLike) -> Tensor:
    """Reads whole numbers from ``.npy`` or text, as int64 ``[N]``.

    Text is one column or one row, perhaps under a heading. Names are numbered in
    sorted order. They may stand one to a line or, as in the labelled Princeton
    benchmark, each above a row of its face numbers.
    """
    return torch.from_numpy(read_label_file(Path(path)).values)


def write_labels(labels: Tensor | Array, path: PathLike) -> None:
    """Writes one label a line."""
    with atomic_write(path) as file:
        write_matrix(file, integers(to_array(labels).reshape(-1, 1), 'a label'))


def read_label_file(path: Path, count: int | None = None) -> Labels:
    with naming(path):
        if path.suffix.lower() == '.npy':
            try:  # Mapped, so that a header cannot ask for more than is there.
                array = np.lib.format.open_memmap(path, 'r')
            except (
                EOFError,
                SyntaxError,
                TokenError,
                TypeError,
                OverflowError,
            ) as error:
                raise ValueError('the file is truncated or corrupt') from error
            return _checked(array)
        text = path.read_bytes().translate(bytes.maketrans(b',;"', b'   '))
        if cell := _ERROR_CELL.search(text):  # It would pass for a comment.
            raise ValueError(f'a label is the spreadsheet error {cell[0].decode()}')
        table = Table(text)
        if len(table) == 0:
            raise ValueError('the file holds no labels')
        is_name = np.isnan(table.values[table.first[table.size > 0]])
        if len(table) > 1 and is_name.all():  # One name a line.
            names = [table.line(row).strip() for row in range(len(table))]
            return labels_by_name(np.arange(len(names)), names)
        if len(table) > 1 and is_name[0] and _lists_faces(table, is_name, count):
            return _read_face_lists(table, is_name, count)
        rows = np.arange(int(is_name[:1].any()), len(table))
        if len(rows) == 1:
            values = table.values[table.first[rows[0]] :]
            table.require(rows, np.isfinite(values), 'a label is no number')
            return _checked(values)
        table.require(rows, table.size[rows] == 1, 'expected one label a line')
        return _checked(table.columns(rows, 1, 'a label'))


def _lists_faces(table: Table, is_name: Array, count: int | None) -> bool:
    """Tells names above face numbers from a heading, or from a cell such as NA."""
    if is_name[1:].any() and (table.size[~is_name] > 1).any():
        return True
    numbers = np.sort(table.values[np.repeat(~is_name, table.size)])
    every_face = np.arange(len(numbers) if count is None else count) + 1
    alternate = len(table) == 2 * is_name[::2].sum() == 2 * is_name.sum()
    return alternate and np.array_equal(numbers, every_face)


def _read_face_lists(table: Table, is_name: Array, count: int | None) -> Labels:
    names = [table.line(row).strip() for row in np.flatnonzero(is_name).tolist()]
    listed = np.repeat(~is_name, table.size)
    face = integers(table.values[listed], 'a face number') - 1
    count = len(face) if count is None else count
    if len(face) and not 0 <= face.min() <= face.max() < count:
        raise ValueError(f'a face number is out of range 1..{count}')
    if len(face) and np.bincount(face).max() > 1:
        raise ValueError(f'face {np.bincount(face).argmax() + 1} is listed twice')
    code = np.full(count, -1)
    code[face] = np.repeat(np.cumsum(is_name) - 1, table.size)[listed]
    return labels_by_name(code, names)


def _checked(values: Array) -> Labels:
    if values.dtype.kind not in 'biuf' or values.size not in values.shape:
        raise ValueError(
            f'labels must be one row or column of numbers, got {values.dtype} '
            f'{list(values.shape)}'
        )
    return Labels(integers(np.asarray(values).ravel(), 'a label'), [])


def find_labels(mesh: Polygons, source: LabelSource) -> Labels:
    """The labels that ``source`` stands for, one for each face of the file."""
    faces, vertices = len(mesh.size), len(mesh.pos)
    colors = mesh.vertex_colors if mesh.colors is None else mesh.colors
    if isinstance(source, str) and source in mesh.labels:
        labels = mesh.labels[source]
    elif isinstance(source, str) and source == 'color' and colors is not None:
        labels = _color_labels(colors)._replace(per_vertex=mesh.colors is None)
    elif (
        isinstance(source, str) and source.isidentifier() and not os.path.isfile(source)
    ):
        offered = [*mesh.labels, *['color'] * (colors is not None)]
        raise ValueError(f"the file has no '{source}' to take labels from: {offered=}")
    else:
        if isinstance(source, str | os.PathLike):
            labels, name = read_label_file(Path(source), faces), str(source)
        else:
            labels, name = _checked(to_array(source)), "'labels'"
        count = len(labels.values)
        if count not in (faces, vertices):
            raise ValueError(
                f'{name} has {count} labels, but the mesh has {faces} faces and '
                f'{vertices} vertices'
            )
        labels = labels._replace(per_vertex=count != faces)
    values = integers(labels.values, 'a label')
    if labels.per_vertex:
        values = _vote(values[mesh.index], mesh.size)
    return labels._replace(values=values, per_vertex=False)


def _color_labels(colors: Array) -> Labels:
    if colors.max() <= 1:
        colors = np.where(colors < 0, colors, colors * 255)
    if not (np.abs(colors) <= 255).all():
        raise ValueError('a colour is not within 0..255')
    packed = np.rint(colors).astype(np.int64) @ [1 << 16, 1 << 8, 1]
    distinct, code = np.unique(packed, return_inverse=True)
    names = [f'#{color:06x}' for color in distinct.tolist()]
    return labels_by_name(np.where(colors.min(1) < 0, -1, code), names)


def _vote(votes: Array, size: Array) -> Array:
    """Each polygon's most frequent vote; of equals, the earliest corner's."""
    distinct, code = np.unique(votes, return_inverse=True)
    owner = np.repeat(np.arange(len(size)), size)
    key = owner * len(distinct) + code
    _, pair, count = np.unique(key, return_inverse=True, return_counts=True)
    return votes[np.lexsort((-count[pair], owner))[np.cumsum(size) - size]]


def vertex_labels(values: Array, index: Array, size: Array, count: int) -> Array:
    """The most frequent label among the faces at each of ``count`` vertices, of equals
    the lowest, or -1. ``index`` and ``size`` are as in :class:`Polygons`."""
    distinct, code = np.unique(values, return_inverse=True)
    votes = np.repeat(values >= 0, size)
    at = index[votes], np.repeat(code, size)[votes]
    tally = csr_array((np.ones(len(at[0]), np.int32), at), (count, len(distinct)))
    voted = np.diff(tally.indptr) > 0
    rank = tally.data.astype(np.int64) * len(distinct) + (
        len(distinct) - 1 - tally.indices
    )
    best = np.maximum.reduceat(rank, tally.indptr[:-1][voted])
    out = np.full(count, -1)
    out[voted] = distinct[len(distinct) - 1 - best % len(distinct)]
    return out
