"""Cuts :class:`Polygons` into parts and joins tiles, keeping all their attributes."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from ..geometry.triangulate import triangulate
from ..utils.arrays import Array, ragged_range
from .polygons import Labels, Material, Polygons, join, labels_by_name, unused_name


def cut(mesh: Polygons, part: Array) -> Iterator[Polygons]:
    """Yields a mesh for each distinct number in ``part``, which has a number for each
    face, from the lowest. Each has only the vertices and images that it uses. Faces and
    vertices keep their order."""
    order, start = np.argsort(part, kind='stable'), mesh.start
    number = np.empty(len(mesh.pos), np.int64)
    for faces in np.split(order, np.flatnonzero(np.diff(part[order])) + 1):
        size = mesh.size[faces]
        out = _with_faces(mesh, faces, ragged_range(start[faces], size), size)
        used = np.sort(out.index)
        used = used[np.diff(used, prepend=-1) != 0]
        number[used] = np.arange(len(used))
        out = replace(
            out,
            pos=mesh.pos.take(used, 0),
            index=number[out.index],
            labels={
                name: x._replace(values=x.values[used if x.per_vertex else faces])
                for name, x in mesh.labels.items()
            },
            vertex_values={k: v.take(used, 0) for k, v in mesh.vertex_values.items()},
            comments=list(mesh.comments),
        )
        rename_textures(out, mesh.texture_paths)
        yield out


def triangulated(mesh: Polygons) -> tuple[Polygons, Array]:
    """Triangulates a mesh that has no ``labels``, and returns each triangle's face."""
    polygon, corner = triangulate(mesh.pos, mesh.index, mesh.size)
    corners = (mesh.start[polygon, None] + corner).ravel()
    return _with_faces(mesh, polygon, corners, np.full(len(polygon), 3)), polygon


def _with_faces(mesh: Polygons, faces: Array, corners: Array, size: Array) -> Polygons:
    """Returns a mesh on the same vertices, whose faces have the values of ``faces`` and
    consist of ``size`` of the ``corners`` each."""
    return replace(
        mesh,
        index=mesh.index[corners],
        size=size,
        uv=_rows(mesh.uv, corners),
        normals=_rows(mesh.normals, corners),
        texture_id=_rows(mesh.texture_id, faces),
        colors=_rows(mesh.colors, faces),
        face_values={k: v.take(faces, 0) for k, v in mesh.face_values.items()},
    )


def _rows(values: Array | None, rows: Array) -> Array | None:
    return None if values is None else values.take(rows, 0)


def rename_textures(mesh: Polygons, paths: Sequence[str | None]) -> None:
    """Replaces ``texture_paths``, and leaves out those that are unused or ``None``."""
    if mesh.texture_id is None:
        mesh.texture_paths = []
        return
    uses = np.bincount(mesh.texture_id + 1, minlength=len(paths) + 1)[1:]
    number: dict[str, int] = {}
    ids = [
        number.setdefault(path, len(number)) if path and count else -1
        for path, count in zip(paths, uses.tolist())
    ]
    mesh.texture_paths = list(number)
    mesh.texture_id = np.array([*ids, -1])[mesh.texture_id] if number else None


def combine(tiles: Sequence[Polygons]) -> Polygons:
    """Joins the meshes of several files. Different materials with the same name are
    renamed."""
    if len(tiles) == 1:
        return tiles[0]
    out = join(tiles)
    out.comments = list(dict.fromkeys(c for tile in tiles for c in tile.comments))
    first, out.materials = tiles[0], {}
    out.ascii, out.up, out.usual_up = first.ascii, first.up, first.usual_up
    if not out.texture_paths:
        out.texture_id = None
    for source, model in {k: x for t in tiles for k, x in t.labels.items()}.items():
        codes, names = [], list[str]()
        for tile in tiles:
            none = np.full(len(tile.pos if model.per_vertex else tile.size), -1)
            labels = tile.labels.get(source, Labels(none, []))
            codes.append(np.where(labels.values < 0, -1, labels.values + len(names)))
            if source == 'material' and tile.materials:
                names += [
                    _add(out.materials, n, tile.materials[n]) for n in labels.names
                ]
            elif model.by_name:
                names += labels.names
        values = np.concatenate(codes)
        joined = labels_by_name(values, names) if model.by_name else Labels(values, [])
        out.labels[source] = joined._replace(per_vertex=model.per_vertex)
    return out


def _add(materials: dict[str, Material], name: str, material: Material) -> str:
    if materials.get(name, material) != material:
        name = unused_name(name, materials)
    materials[name] = material
    return name
