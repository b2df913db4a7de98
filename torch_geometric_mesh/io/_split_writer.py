"""Writes the parts of one mesh into a new folder, with one copy of each image."""

import warnings
from pathlib import Path

from ..utils.arrays import Array
from ..utils.errors import naming
from ._side_files import copy_image
from .classes import label_counts
from .formats import format_of
from .parts import cut, rename_textures
from .polygons import Material, Polygons, Target


class PartWriter:
    """Writes parts of ``mesh`` into ``folder``, in the format of its ``source``."""

    def __init__(self, mesh: Polygons, source: Path, folder: Path) -> None:
        self.mesh, self.source, self.folder = mesh, source, folder
        self.format, self.suffix = format_of(source), source.suffix.lower()
        self._copies: dict[str, str | None] = {}
        if mesh.unread:
            lost = ', '.join(mesh.unread)
            warnings.warn(
                f'{source}: its parts are written without its {lost}', stacklevel=3
            )

    def write(self, part: Array, stems: list[str], linked: bool = False) -> None:
        """Writes a file for each distinct number in ``part``, from the lowest, and
        names them by ``stems``. A glTF file embeds its images, unless ``linked`` is
        set."""
        for stem, mesh in zip(stems, cut(self.mesh, part)):
            if linked or not self.format.embeds_images:
                self._use_copies(mesh)
            path = self.folder / f'{stem}{self.suffix}'
            path.parent.mkdir(parents=True, exist_ok=True)
            with naming(self.source), path.open('xb') as file:
                target = Target(path, mesh.ascii, mesh.up, linked=linked)
                self.format.write(mesh, file, target)

    def _use_copies(self, mesh: Polygons) -> None:
        rename_textures(mesh, [*map(self._copy, mesh.texture_paths)])
        if mesh.materials:
            used = label_counts(mesh.labels['material']).values()
            mesh.materials = {x.name: self._material(x.name) for x in used}

    def _material(self, name: str) -> Material:
        """Returns a material that refers to copies of its images. A line whose image is
        missing is left out."""
        material, lines = self.mesh.materials[name], []
        for text, image in material.statements:
            copy = self._copy(image) if image else None
            if copy or not image:
                lines.append((text, copy))
        return material._replace(statements=tuple(lines))

    def _copy(self, image: str) -> str | None:
        if image not in self._copies:
            name = copy_image(image, self.folder, self.format.images)
            self._copies[image] = name and str(self.folder / name)
        return self._copies[image]
