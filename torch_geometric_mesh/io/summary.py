from pathlib import Path
from typing import Any

import numpy as np

from ..geometry import face_areas_normals
from ..geometry.adjacency import edge_fans
from ..geometry.surface import Surface
from ..utils.errors import message_of, naming
from ..utils.files import PathLike
from .classes import Classes, label_counts
from .convert import to_mesh
from .discover import found_labels, stated_sources
from .formats import read_polygons
from .guess import GUESSED, candidates
from .labels import stored_labels
from .polygons import Labels, Polygons
from .texture import texture_exists


def inspect_mesh(
    path: PathLike, labels: str | None = None, classes: Classes | None = None
) -> dict[str, Any]:
    """A mesh file's sizes, extent, defects, textures and labels, in plain values.

    Components and edges are counted after welding. ``labels`` holds the number of the
    file's faces with each label, by their source. If training could not choose a
    source, ``problem`` says why, and ``labels`` holds each candidate.

    Args:
        path: The mesh file.
        labels: See :func:`read_labelled_mesh`.
        classes: A model's classes, in which to count the labels.
    """
    path = Path(path)
    with naming(path):
        polygons = read_polygons(path)
        mesh = to_mesh(polygons)
        facts = _label_facts(path, polygons, labels, classes)
    surface = Surface(mesh.file_pos, mesh.face)
    used = polygons.pos[surface.vertex]
    fan = np.diff(edge_fans(surface.face)[1])
    area = face_areas_normals(mesh.file_pos, mesh.face)[0]
    return {
        'faces': len(polygons.size),
        'triangles': mesh.num_nodes,
        'vertices': mesh.num_vertices,
        'distinct used vertices': len(surface),
        'minimum': used.min(0).tolist(),
        'maximum': used.max(0).tolist(),
        'extent': np.ptp(used, axis=0).tolist(),
        'area': float(area.sum()),
        'triangles without area': int((area == 0).sum()),
        'components': len(surface.ptr) - 1,
        'boundary edges': int((fan == 1).sum()),
        'non-manifold edges': int((fan > 2).sum()),
        'textures': {
            texture: 'found' if texture_exists(texture) else 'missing'
            for texture in mesh.texture_paths
        },
        'channels': [*(mesh.channels.face | mesh.channels.vertex)],
        **facts,
    }


def _label_facts(
    path: Path, mesh: Polygons, labels: str | None, classes: Classes | None
) -> dict[str, Any]:
    stated = stated_sources(path, mesh) if labels is None else {}
    try:
        found = found_labels(path, mesh, labels, classes)
    except ValueError as error:
        if labels is not None:
            raise
        guessed = {
            s: s for s, c in candidates(mesh).items() if s in GUESSED and c.counts
        }
        held = {
            _title(source): _histogram(mesh, stored_labels(mesh, source), None)
            for source in (stated or guessed).values()
        }
        return {'labels': held, 'problem': message_of(error)}
    title = ', '.join(_title(stated.get(source, source)) for source in found.sources)
    return {'labels': {title: _histogram(mesh, found.labels, classes or found.classes)}}


def _title(source: str | Path) -> str:
    return source.name if isinstance(source, Path) else source


def _histogram(
    mesh: Polygons, labels: Labels, classes: Classes | None
) -> dict[str, int]:
    classes = classes or Classes.from_labels(label_counts(labels).values())
    classes, y = classes.match_faces(mesh, labels)
    names = [
        f'{i} {name}'
        if name != str(i) and classes.lookup.get(str(i)) == place
        else name
        for place, (i, name) in enumerate(zip(classes.ids, classes.names))
    ]
    counts = zip(['unlabelled', *names], np.bincount(y + 1).tolist())
    return {name: count for name, count in counts if count}
