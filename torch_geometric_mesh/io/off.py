import re
from pathlib import Path
from typing import BinaryIO

import numpy as np

from ..utils.arrays import ragged_range
from ._rows import NUMBER, join_rows, write_matrix, write_rows
from ._table import Table, decode, encode, integers
from .polygons import Labels, Polygons, commented_names, name_comments

# Some exporters, ModelNet's among them, run the counts into the keyword.
_KEYWORD = re.compile(rb'(?:\xef\xbb\xbf)?(?:\s|#[^\r\n]*+)*+(?:ST)?(C?)(N?)OFF')


def read_off(path: Path) -> Polygons:
    text = path.read_bytes()
    keyword = _KEYWORD.match(text)
    if keyword is None:
        raise ValueError("the file does not start with 'OFF'")
    table = Table(text, keyword.end())
    if len(table) == 0:
        raise ValueError('the file is truncated: it has no counts')
    counts = table.columns(np.arange(1), 2, 'the header')[0]
    vertices, faces = integers(counts, 'a count').tolist()
    if min(vertices, faces) < 0 or len(table) != 1 + vertices + faces:
        state = 'truncated' if len(table) <= vertices + faces else 'too long'
        raise ValueError(
            f'the file is {state}: its header promises {vertices} vertices and '
            f'{faces} faces, and {len(table) - 1} rows follow'
        )
    pos = table.columns(1 + np.arange(vertices), 3, 'a coordinate')
    rows = 1 + vertices + np.arange(faces)
    size = integers(table.columns(rows, 1, 'a face')[:, 0], "a face's size")
    extra = table.size[rows] - 1 - size
    table.require(rows, (size >= 0) & (extra >= 0), 'a face is truncated')
    index = table.values[ragged_range(table.first[rows] + 1, size)]
    out = Polygons(pos, integers(index, 'a vertex index'), size)

    if keyword[1]:
        out.vertex_colors = table.optional(
            1 + np.arange(vertices), 6 if keyword[2] else 3
        )
    after = table.first[rows] + 1 + size
    if (indexed := extra == 1).any():  # An index into a colour map.
        values = np.full(faces, -1.0)
        values[indexed] = table.values[after[indexed]]
        lines = decode(text[: table.start[0]]).splitlines()
        names = commented_names(lines)
        out.labels['label'] = Labels(values, names)
    if (colored := extra >= 3).any():
        rgb = table.values[after[colored, None] + np.arange(3)]
        out.colors = np.full((faces, 3), -1.0)
        out.colors[colored] = rgb
    return out


def write_off(mesh: Polygons, file: BinaryIO, path: Path) -> None:
    """A label becomes its face's colour-map index; unlabelled faces have none."""
    count = len(mesh.size)
    labels = mesh.labels.get('label', Labels(np.full(count, -1), []))
    comments = [f'# {line}' for line in name_comments(labels.names)]
    file.write(encode(['OFF', *comments, f'{len(mesh.pos)} {count} 0']))
    write_matrix(file, mesh.pos)
    labelled = labels.values != -1
    if 'label' in mesh.labels and not labelled.any():  # Keeps 'y' in the file.
        labelled[:] = True
    fields = [(mesh.index, mesh.size), (labels.values[labelled], labelled.astype(int))]
    values = join_rows([(mesh.size, 1), *fields], count)
    write_rows(
        file, [values], mesh.size + labelled, lambda n: ' '.join(NUMBER * (n + 1))
    )
