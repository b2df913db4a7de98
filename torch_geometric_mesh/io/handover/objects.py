"""Counts the objects of a labelled place, for ``map`` and for ``split``."""

from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ...geometry.pieces import connected
from ...utils.arrays import Array
from ...utils.errors import Message, Option
from ..site import LabelledTile, LabelledTiles, Place
from ._inputs import class_names
from .buildings import SMALLEST, BuildingClasses, Buildings, Roofs
from .pieces import Pieces

SEAM = 0.25  # Open edges within a cube of so many metres meet.
# A dense tileset is read at a level whose faces are about as large as a square of so
# many metres, since finer ones change no object; but with no fewer faces than this.
DETAIL, FEWEST_FACES = 0.5, 1_000_000

_SPECK = 0.25, 5.0  # Square metres: less is always a speck, and more is never one.
_SPECK_SHARE = 0.2  # In between, it is one below this share of its class's usual piece.
_SURVEY = 30.0  # In a scene of fewer metres across, those lengths shrink with it.


class Count(NamedTuple):
    """``N`` objects.

    Attributes:
        kind: Each object's index into :attr:`Objects.names`, ``[N]``.
        area: The area of its surface.
        is_building: Whether it is a building.
        of_piece: The object of each piece, or -1 for a speck.
        speck: For each class, the area below which a piece is a speck.
    """

    kind: Array
    area: Array
    is_building: Array
    of_piece: Array
    speck: Array


def counted_level(tiles: LabelledTiles, finer: float = 1.0) -> LabelledTiles:
    """The tiles that objects are counted on, or those with faces ``finer`` times as
    wide."""
    return tiles.coarser(DETAIL * finer, FEWEST_FACES)


def ranked(kind: Array, area: Array) -> tuple[Array, Array]:
    """Returns the order of objects, class by class and from the largest, and each one's
    number within its class, from 1."""
    order, number = np.lexsort((-area, kind)), np.empty(len(kind), np.int64)
    number[order] = np.arange(len(kind)) - np.searchsorted(kind[order], kind[order]) + 1
    return order, number


class Objects:
    """Finds what a person would count in one place, with one tile in memory at a time.

    An object is a connected piece of one class. In a scene, pieces are joined across
    seams, a building is a roof with its walls, and specks are left out. If it has
    ``roofs``, give those all tiles first::

        objects = Objects(place, tiles)
        for tile in tiles.of(place) if objects.roofs else ():
            objects.roofs.add(tile)
        pieces = [objects.add(tile)[0] for tile in tiles.of(place)]
        of_face = objects.count().of_piece[np.concatenate(pieces)]

    Args:
        place: The place.
        tiles: Those of its site.
        buildings: The classes that make up buildings. By default, their names tell.
        min_area: The area of the smallest object, in square metres.

    Attributes:
        names: The classes, then ``unlabelled``, and one more if buildings need it.
        box: The bounds of the place's faces, ``[2, 3]``.
    """

    def __init__(
        self,
        place: Place,
        tiles: LabelledTiles,
        buildings: str | Iterable[str | int] | None = None,
        min_area: float | None = None,
    ) -> None:
        if min_area is not None and not min_area >= 0:
            cause = f' must not be negative, got {min_area}'
            raise ValueError(Message(Option('min_area'), cause))
        names, is_scene = class_names(tiles), tiles.site.kind == 'scene'
        self.names, self.min_area, self._classes = [*names], min_area, len(names)
        boxes = np.array([x.box for x in place.extents(tiles.levels[place]) if x.faces])
        self.box = np.array([boxes[:, 0].min(0), boxes[:, 1].max(0)])
        size = float(np.linalg.norm(self.box[1] - self.box[0]))
        self.scale = min(size / _SURVEY, 1) * is_scene
        classes = BuildingClasses.among(names[:-1], buildings)
        self.roofs = Roofs(classes, self.box) if is_scene and classes.roofs else None
        if self.roofs and classes.name not in names:
            self.names.append(classes.name)
        self._pieces = Pieces(SEAM * self.scale)
        # Groups are the classes, and then the buildings.
        self._groups: list[Array] = []
        self._areas: list[Array] = []

    @cached_property
    def _buildings(self) -> Buildings | None:
        smallest = SMALLEST if self.min_area is None else self.min_area
        found = self.roofs and Buildings(self.roofs, smallest)
        return found if found and found.count else None

    def add(self, tile: LabelledTile) -> tuple[Array, Array]:
        """Returns each triangle's piece, and whether it lies within its object's
        outline, which the foot of a leaning wall does not."""
        surface, y = tile.surface, tile.y
        group, outside = y % self._classes, np.zeros(len(y), bool)
        if self._buildings:
            number, outside = self._buildings(surface.centroids(), y)
            # The triangles of one face of the file stay together.
            number = number[surface.leading()][surface.polygon]
            group = np.where(number < 0, group, self._classes + number)
        first = self._pieces.count
        piece = self._pieces.add(surface, group, tile.weight > 0)
        self._areas.append(np.bincount(piece - first, surface.areas() * tile.weight))
        self._groups.append(np.empty(self._pieces.count - first, np.int64))
        self._groups[-1][piece - first] = group
        return piece, ~outside

    def count(self) -> Count:
        """Returns the objects, once all tiles are added."""
        group = np.concatenate(self._groups)
        # The pieces of a building are joined through one more item for it.
        built = np.flatnonzero(group >= self._classes)
        links = np.c_[self._pieces.seams(), (built, len(group) + group[built])]
        whole = connected(len(group) + group.max() + 1, *links)[: len(group)]
        area = np.bincount(whole, np.concatenate(self._areas))
        kind = np.empty(len(area), np.int64)
        kind[whole] = group
        is_building = kind >= self._classes
        kind[is_building] = -1

        speck = np.array([self._speck(area[kind == i]) for i in range(len(self.names))])
        if self._buildings:
            roofs, walls, name = self._buildings.classes
            speck[roofs] = np.inf  # What is left of them is too small or too thin.
            if self.min_area is None:
                speck[walls] = _SPECK[1]
            kind[is_building] = self.names.index(name)
        kept = np.flatnonzero(is_building | (area >= speck[kind]))
        number = np.full(len(area), -1)
        number[kept] = np.arange(len(kept))
        return Count(kind[kept], area[kept], is_building[kept], number[whole], speck)

    def _speck(self, areas: Array) -> float:
        """The area below which the pieces of a class, with these areas, are specks."""
        if self.min_area is not None or not areas.any():
            return float(self.min_area or 1e-300)
        usual = np.quantile(areas, 0.5, weights=areas, method='inverted_cdf')
        least, most = np.multiply(_SPECK, self.scale**2)
        return max(min(_SPECK_SHARE * usual, most), least, 1e-300)
