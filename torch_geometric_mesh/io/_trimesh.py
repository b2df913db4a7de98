"""STL and GLB, through trimesh."""

import io
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from .polygons import Labels, Polygons


def _load(path: Path) -> list[tuple[str, Any, np.ndarray]]:
    """Each placed part's name, mesh and 4 x 4 transform."""
    import trimesh  # Slow to import, and only these formats need it.

    content = path.read_bytes()
    tail = content[-4096:].lower()
    if tail.rfind(b'endsolid') < tail.rfind(b'endfacet'):
        raise ValueError("the file is truncated: it does not end with 'endsolid'")
    stream = io.BytesIO(content)
    try:
        scene = trimesh.load_scene(stream, path.suffix.lower()[1:], process=False)
        placed = [scene.graph[node] for node in scene.graph.nodes_geometry]
    except Exception as error:  # trimesh has no error type of its own.
        raise ValueError(f'the file is truncated or corrupt ({error!r})') from error
    # The graph's order changes between runs; that of the parts is the file's.
    rank = {name: i for i, name in enumerate(scene.geometry)}
    placed.sort(key=lambda pair: (rank[pair[1]], pair[0].tolist()))
    parts = [(str(name), scene.geometry[name], matrix) for matrix, name in placed]
    return [part for part in parts if isinstance(part[1], trimesh.Trimesh)]


def _image(part: Any) -> Any:
    return getattr(getattr(part.visual, 'material', None), 'baseColorTexture', None)


def _images(parts: list[tuple[str, Any, np.ndarray]]) -> list[Any]:
    images = (_image(part) for _, part, _ in parts)
    return list({id(image): image for image in images if image is not None}.values())


def embedded_image(path: Path, number: int) -> Any:
    """The image that the texture path ``<file>.glb#<number>`` stands for."""
    return _images(_load(path))[number]


def read_trimesh(path: Path) -> Polygons:
    parts = _load(path)
    if not any(len(part.faces) for _, part, _ in parts):
        raise ValueError('the file is truncated or holds no faces')
    number = {id(image): i for i, image in enumerate(_images(parts))}
    pos, index, uv, texture, count = [], [], [], [], 0
    for _, part, matrix in parts:
        mirrored = np.linalg.det(matrix[:3, :3]) < 0
        corner = (part.faces[:, ::-1] if mirrored else part.faces).ravel()
        if len(corner) and not 0 <= corner.min() <= corner.max() < len(part.vertices):
            raise ValueError('a vertex index is out of range')
        pos.append(part.vertices @ matrix[:3, :3].T + matrix[:3, 3])
        index.append(corner + count)
        count += len(part.vertices)
        vertex_uv = getattr(part.visual, 'uv', None)
        uv.append(
            np.zeros((len(corner), 2)) if vertex_uv is None else vertex_uv[corner]
        )
        texture.append(-1 if vertex_uv is None else number.get(id(_image(part)), -1))

    faces = [len(corner) // 3 for corner in index]
    names = sorted({name for name, _, _ in parts})
    objects = np.repeat([names.index(name) for name, _, _ in parts], faces)
    return Polygons(
        np.concatenate(pos),
        np.concatenate(index),
        np.full(sum(faces), 3),
        np.concatenate(uv),
        np.repeat(texture, faces),
        [f'{path.resolve()}#{i}' for i in number.values()],
        {'object': Labels(objects, names, by_name=True)},
    )


def write_trimesh(mesh: Polygons, file: BinaryIO, path: Path) -> None:
    """Writes triangles alone, and keeps far-away coordinates precise."""
    import trimesh

    face = mesh.index.reshape(-1, 3)
    if path.suffix.lower() == '.stl':  # Binary STL is float32.
        exact = (mesh.pos.astype(np.float32) == mesh.pos).all()
        part = trimesh.Trimesh(mesh.pos, face, process=False)
        text: Any = part.export(file_type='stl' if exact else 'stl_ascii')
        file.write(text if exact else text.encode())
        return
    center = np.array([(axis.min() + axis.max()) / 2 for axis in mesh.pos.T])
    scene = trimesh.Scene()
    scene.add_geometry(
        trimesh.Trimesh(mesh.pos - center, face, process=False),
        transform=trimesh.transformations.translation_matrix(center),
    )
    file.write(scene.export(file_type='glb'))
