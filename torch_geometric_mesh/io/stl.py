"""STL, through trimesh."""

import io
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from .polygons import Polygons, Target, join, labels_by_name


def read_stl(path: Path) -> Polygons:
    import trimesh  # Slow to import, and only this format needs it.

    content = path.read_bytes()
    tail = content[-4096:].lower()
    if tail.rfind(b'endsolid') < tail.rfind(b'endfacet'):
        raise ValueError("the file is truncated: it does not end with 'endsolid'")
    try:
        solids = trimesh.load_scene(io.BytesIO(content), 'stl', process=False).geometry
    except Exception as error:  # trimesh has no error type of its own.
        raise ValueError(f'the file is truncated or corrupt ({error!r})') from error
    faces = [len(solid.faces) for solid in solids.values()]
    if not any(faces):
        raise ValueError('the file is truncated or holds no faces')
    out = join(
        [
            Polygons(
                np.asarray(s.vertices), np.ravel(s.faces), np.full(len(s.faces), 3)
            )
            for s in solids.values()
        ]
    )
    solid = np.repeat(np.arange(len(faces)), faces)
    out.labels['object'] = labels_by_name(solid, [*map(str, solids)])
    return out


def write_stl(mesh: Polygons, file: BinaryIO, target: Target) -> None:
    """Writes text if the float32 of binary STL would round a coordinate."""
    import trimesh

    exact = (mesh.pos.astype(np.float32) == mesh.pos).all()
    part = trimesh.Trimesh(mesh.pos, mesh.index.reshape(-1, 3), process=False)
    text: Any = part.export(file_type='stl' if exact else 'stl_ascii')
    file.write(text if exact else text.encode())
