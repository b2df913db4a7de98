"""Finding out where a user's mesh keeps its labels."""

from pathlib import Path

import numpy as np

from ..data import MeshData
from ..utils.errors import naming
from ..utils.files import PathLike
from .convert import to_mesh
from .labels import find_labels
from .mesh import labelled, read_polygons
from .polygons import Labels, Polygons

_ENDINGS = ('.txt', '.seg', '.npy', '.csv', '_labels.txt')
_PROPERTIES = ('label', 'labels', 'class', 'classification', 'class_id', 'category')


def _is_ending(labels: str | None) -> bool:
    return labels is not None and labels.startswith(('.', '_')) and '/' not in labels


def label_files(path: Path, labels: str | None = None) -> list[Path]:
    """The files beside a mesh that may hold its labels, whether or not they exist."""
    known = [*_ENDINGS, *map(str.upper, _ENDINGS)]
    endings = known if labels is None else [labels] * _is_ending(labels)
    return [path.with_name(path.stem + ending) for ending in endings]


def label_sources(path: Path, mesh: Polygons) -> list[str | Path]:
    """Where a mesh's labels are, going by the strongest evidence that it has.

    Label files and properties named for labels come first. Materials, groups and face
    colours count otherwise: those that vary, if any does.
    """
    stated = [file for file in label_files(path) if file.is_file()]
    properties = [name for name in mesh.labels if name.lower() in _PROPERTIES]
    if stated or properties:
        return [*stated, *properties]
    counts: dict[str, int] = {
        name: len(mesh.labels[name].names)
        for name in ('material', 'group')
        if name in mesh.labels
    }
    textured = mesh.texture_id is not None and (mesh.texture_id >= 0).all()
    if 'material' in counts:
        if textured and counts['material'] == len(mesh.texture_paths):
            del counts['material']  # They are the atlases.
    elif mesh.colors is not None:
        counts['color'] = 1 + int((mesh.colors != mesh.colors[0]).any())
    return [name for name, count in counts.items() if count > 1] or [*counts]


def read_labelled_mesh(path: PathLike, labels: str | None = None) -> MeshData:
    """Reads a mesh with labels from beside it or inside it, and fails without any.

    It sets ``labels_by_name``, which says whether the ids in ``y`` merely number the
    file's names, and ``label_kind``, which says in words what they are.

    Args:
        path: The mesh file.
        labels: The ending of a label file, such as ``'.seg'`` or ``'_gt.txt'``, or
            any source that :func:`read_mesh` takes. By default it looks for
            ``<stem>.txt``, ``.seg``, ``.npy``, ``.csv``, ``<stem>_labels.txt`` and a
            PLY property such as ``label``, and failing those at materials, groups
            and face colours. Sources that disagree are an error.
    """
    path = Path(path)
    with naming(path):
        return with_found_labels(path, read_polygons(path), labels)


def with_found_labels(path: Path, polygons: Polygons, labels: str | None) -> MeshData:
    """:func:`read_labelled_mesh` for a file that has been parsed already."""
    with naming(path):
        mesh = to_mesh(polygons)
        sources: list = label_files(path, labels) if _is_ending(labels) else [labels]
        sources = label_sources(path, polygons) if labels is None else sources
        if not sources:
            raise ValueError(
                f'it has no labels: no {path.stem}.txt beside it, and none inside; '
                "say where they are with the option 'labels'"
            )
        first, *others = (find_labels(polygons, source) for source in sources)
        if not all(_agree(first, other) for other in others):
            options = [
                source.name.removeprefix(path.stem)
                if isinstance(source, Path)
                else source
                for source in sources
            ]
            raise ValueError(
                f'its labels could be {" or ".join(map(repr, options))}; choose with '
                "the option 'labels'"
            )
    mesh = labelled(mesh, first)
    mesh.labels_by_name = first.by_name
    inside = sources[0] in ('material', 'group', 'object', 'color')
    kind = 'names' if first.by_name else 'ids'
    mesh.label_kind = f'its {sources[0]}s' if inside else f'stated {kind}'
    return mesh


def _agree(a: Labels, b: Labels) -> bool:
    """Whether two sources give the same ids, or the same parts under other names."""
    if not (a.by_name and b.by_name):
        return np.array_equal(a.values, b.values)
    pairs = np.unique(a.values * (len(b.names) + 1) + b.values)
    return len(pairs) == len(np.unique(a.values)) == len(np.unique(b.values))
