import warnings
from collections.abc import Iterable
from pathlib import Path

import torch

from ..io import MESH_SUFFIXES, mesh_digest
from ..io.classes import Classes, label_counts
from ..io.convert import to_mesh
from ..io.discover import (
    Found,
    found_labels,
    guessed_labels,
    stated_labels,
)
from ..io.formats import read_polygons
from ..io.labels import stored_labels
from ..io.polygons import Labels, Polygons
from ..io.results import record_path
from ..io.texture import texture_exists
from ..pipeline import Segmenter, load_model
from ..utils.errors import naming
from ..utils.files import PathLike
from ..utils.outputs import Outputs, read_record, written_from
from .mesh_view import MeshView


def view(
    path: PathLike,
    out: PathLike | None = None,
    labels: str | None = None,
    truth: PathLike | None = None,
    model: PathLike | Segmenter | None = None,
    ignore: Iterable[int | str] = (),
    overwrite: bool = False,
) -> MeshView:
    """A :class:`MeshView` of a mesh file, such as one that prediction has written.

    Args:
        path: The mesh.
        out: An HTML file to save it to.
        labels: See :func:`io.read_labelled_mesh`; a mesh without any shows too.
        truth: A label file or a labelled mesh to compare with, which adds the errors.
        model: A model, or its file, in whose classes to show labels and truth. A
            prediction has its model's classes anyway.
        ignore: Ids, names or classes that count as unlabelled in the truth.
        overwrite: Whether to replace more than an unchanged page of this mesh.
    """
    path = Path(path)
    if out is not None and Path(out).suffix.lower() not in ('.html', '.htm'):
        raise ValueError(f"{out}: the page's name must end in .html")
    if model is not None and not isinstance(model, Segmenter):
        model = load_model(model)
    classes = None if model is None else model.classes
    with naming(path):
        polygons = read_polygons(path)
        mesh = to_mesh(polygons)
        if out is not None:
            outputs = Outputs.single(Path(out), mesh_digest(mesh), overwrite)
        if missing := [p for p in mesh.texture_paths if not texture_exists(p)]:
            warnings.warn(f'{missing[0]} is missing: no texture is shown', stacklevel=2)
            mesh.texture_paths = []
        found = _shown(path, polygons, labels, classes, needed=truth is not None)

    expected = palette = None
    if found is not None:
        present = label_counts(found.labels).values()
        classes = classes or found.classes or Classes.from_labels(present)
        with naming(path):
            classes, y = classes.match_faces(polygons, found.labels)
        if truth is not None:
            with naming(truth):
                given = _truth(Path(truth), polygons, classes)
                classes, true = classes.match_faces(*given, ignore)
                if len(true) != len(y):
                    raise ValueError(f'it has {len(true)} faces, and {path} {len(y)}')
            expected = classes.decode(torch.from_numpy(true))[mesh.polygon]
        mesh.y, mesh.class_names = (
            classes.decode(torch.from_numpy(y))[mesh.polygon],
            classes.names_by_id,
        )
        palette = dict(zip(classes.ids, classes.colors))
    with naming(path):
        page = MeshView(mesh, expected, path.name, palette)
    if out is not None:
        with outputs.writing(Path(out)):
            page.save(out)
    return page


def _shown(
    path: Path,
    mesh: Polygons,
    labels: str | None,
    classes: Classes | None,
    needed: bool,
) -> Found | None:
    if found := stated_labels(path, mesh, labels):
        return found
    try:
        return guessed_labels(path, mesh, classes)
    except ValueError:
        if needed:
            raise
        return None


def _truth(path: Path, shown: Polygons, classes: Classes) -> tuple[Polygons, Labels]:
    if path.suffix.lower() in MESH_SUFFIXES:
        mesh = read_polygons(path)
        found = found_labels(path, mesh, None, classes)
        labels, is_prediction = found.labels, found.is_prediction
    else:
        mesh, labels = shown, stored_labels(shown, path, classes.names)
        is_prediction = bool(written_from(read_record(record_path(path)), path))
    if is_prediction:
        warnings.warn(f'{path}: this truth is an untouched prediction', stacklevel=3)
    return mesh, labels
