"""Slow, obvious readers: each gives the vertices and the faces of a file's bytes."""

import io
import re

from plyfile import PlyData


def _rows(content):
    lines = re.split(rb'[\r\n]', content.removeprefix(b'\xef\xbb\xbf'))
    rows = (re.findall(rb'[^\0- ]+', line.partition(b'#')[0]) for line in lines)
    return [row for row in rows if row]


def obj(content):
    pos, faces = [], []
    for keyword, *words in _rows(re.sub(rb'(?<=\s)\\\r?\n', b' ', content)):
        if keyword == b'v':
            pos.append([float(word) for word in words[:3]])
        elif keyword == b'f':
            numbers = [float(word.partition(b'/')[0]) for word in words]
            faces.append([n - 1 if n > 0 else len(pos) + n for n in numbers])
    return pos, faces


def off(content):
    counts, *rows = _rows(content.partition(b'OFF')[2])
    rows = [[float(word) for word in row] for row in rows]
    pos, faces = rows[: int(counts[0])], rows[int(counts[0]) :]
    return [row[:3] for row in pos], [row[1 : 1 + int(row[0])] for row in faces]


def ply(content):
    data = PlyData.read(io.BytesIO(content))
    pos = [[float(vertex[axis]) for axis in 'xyz'] for vertex in data['vertex']]
    return pos, [face.tolist() for face in data['face']['vertex_indices']]
