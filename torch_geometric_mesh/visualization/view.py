import copy
import warnings
from pathlib import Path

import torch
from torch import Tensor

from ..data import MeshData
from ..io import MESH_SUFFIXES, read_labelled_mesh
from ..io.convert import to_mesh
from ..io.discover import label_sources, with_found_labels
from ..io.labels import find_labels
from ..io.mesh import labelled, read_polygons
from ..io.texture import texture_exists
from ..utils.errors import naming
from ..utils.files import PathLike
from .mesh_view import MeshView


def view(
    path: PathLike,
    out: PathLike | None = None,
    labels: str | None = None,
    truth: PathLike | None = None,
) -> MeshView:
    """A :class:`MeshView` of a mesh file, such as one that prediction has written.

    Args:
        path: The mesh.
        out: An HTML file to save it to.
        labels: See :func:`io.read_labelled_mesh`; a mesh without any shows too.
        truth: A label file or a labelled mesh to compare with, which adds the errors.
    """
    path = Path(path)
    if out is not None and Path(out).suffix.lower() not in ('.html', '.htm'):
        raise ValueError(f"{out}: the page's name must end in .html")
    with naming(path):
        polygons = read_polygons(path)
        has_labels = labels is not None or label_sources(path, polygons)
        mesh = (
            with_found_labels(path, polygons, labels)
            if has_labels
            else to_mesh(polygons)
        )
        if missing := [p for p in mesh.texture_paths if not texture_exists(p)]:
            warnings.warn(f'{missing[0]} is missing: no texture is shown', stacklevel=2)
            mesh.texture_paths = []
        expected = None
        if truth is not None and Path(truth).suffix.lower() in MESH_SUFFIXES:
            other = read_labelled_mesh(truth)
            expected = _in_ids_of(mesh, other, other.labels_by_name)
        elif truth is not None:
            found = find_labels(polygons, Path(truth))
            expected = _in_ids_of(mesh, labelled(copy.copy(mesh), found), found.by_name)
        page = MeshView(mesh, expected, path.name)
    if out is not None:
        page.save(out)
    return page


def _in_ids_of(mesh: MeshData, truth: MeshData, by_name: bool) -> Tensor:
    names = mesh.get('class_names', [])
    if not (by_name and names):
        return truth.y
    # A class that the mesh lacks gets an id that no face has.
    ids = [
        names.index(n) if n in names else int(mesh.y.max()) + 1 + len(names)
        for n in truth.class_names
    ]
    return torch.tensor([*ids, -1])[truth.y]
