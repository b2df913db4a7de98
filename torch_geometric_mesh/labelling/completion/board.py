"""Ties the triangles of some meshes to the nodes of their places."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ...geometry.faces import face_areas
from ...io.site import FaceLabels, Place, Surface
from ...utils.arrays import Array, to_array
from .describe import Graph
from .faces import on_polygons
from .nodes import Seeds, find_seeds
from .sheets import Sheet
from .start import Labeller, Start


class Faces(NamedTuple):
    """Some triangles, the node of each, and the start's guess if there is one.
    ``number`` is the mesh that they are, if they are one."""

    surface: Surface
    source: Array
    guess: FaceLabels | None
    number: int | None


class Board:
    """The meshes that are labelled, on the graphs of their places.

    Args:
        sheets: The meshes.
        graphs: Each place's nodes.
        start: A guess for each mesh, or one by position for each place.

    Attributes:
        members: The indices of each place's meshes.
    """

    def __init__(
        self,
        sheets: Sequence[Sheet],
        graphs: dict[Place, Graph],
        start: Start | Mapping[Place, Labeller] | None,
    ) -> None:
        self.sheets, self.graphs, self._start = sheets, graphs, start
        self._numbers = {sheet.tile: i for i, sheet in enumerate(sheets)}
        self._held: dict[int, Faces] = {}
        self.members: dict[Place, list[int]] = {place: [] for place in graphs}
        for number, sheet in enumerate(sheets):
            self.members[sheet.place].append(number)

    def faces(self, number: int) -> Faces:
        """The triangles of a mesh. Only those of a mesh in memory are kept."""
        if (faces := self._held.get(number)) is None:
            sheet = self.sheets[number]
            faces = self._located(sheet.place, sheet.read(), number)
            if sheet.is_held:
                self._held[number] = faces
        return faces

    def locate(self, place: Place, surface: Surface) -> Faces:
        """Any triangles of a place. They count as one of the meshes if they are all of
        its tile."""
        tile = place.tiles[surface.tile[0]]
        number = self._numbers.get(tile)
        is_whole = number is not None and len(surface) == tile.faces
        return self._located(place, surface, number if is_whole else None)

    def _located(self, place: Place, surface: Surface, number: int | None) -> Faces:
        guess = None
        if isinstance(self._start, Start):
            guess = self._start.of(number, len(surface))
        elif self._start is not None:
            guess = self._start[place](surface)
        return Faces(surface, self.graphs[place].locate(surface), guess, number)

    def guesses(self, place: Place, num_classes: int) -> list[Array]:
        """Returns each node's share of each guessed class, ``[N, K]``, and its mean
        confidence. A guess by position is read on a level that resolves the nodes."""
        area = self.graphs[place].nodes.area
        sums = np.zeros((len(area), num_classes + 1))
        level = {*place.level(np.median(area) ** 0.5 / 3)}
        for number in self.members[place]:
            if isinstance(self._start, Start):
                is_read = self._start.y[number] is not None
            else:
                is_read = (own := self.sheets[number]).is_held or own.tile in level
            if is_read:
                surface, source, guess, _ = self.faces(number)
                assert guess is not None
                area = np.where(guess.y < 0, 0, surface.areas() + 1e-20)
                np.add.at(sums, (source, guess.y), area)
                np.add.at(sums[:, -1], source, area * guess.confidence)
        sums /= sums[:, :-1].sum(1, keepdims=True) + 1e-30
        return [sums[:, :-1].astype(np.float32), sums[:, -1].astype(np.float32)]

    def seeds(
        self, labels: Sequence[Array | None], num_classes: int
    ) -> tuple[list[Seeds], dict[int | None, Array]]:
        """Checks the labels. Returns each place's labelled nodes, and the triangles'
        classes of each mesh that has any."""
        if len(labels) != len(self.sheets):
            raise ValueError(
                f'there are labels for {len(labels)} of {len(self.sheets)} meshes'
            )
        seeds, given = [], dict[int | None, Array]()
        for place, graph in self.graphs.items():
            found = [(np.zeros(0, int), np.zeros(0, int), np.zeros(0))]
            for number in self.members[place]:
                if (values := labels[number]) is None:
                    continue
                y = to_array(values, np.int32)
                surface, source, *_ = self.faces(number)
                if y.shape != source.shape or y.max(initial=-1) >= num_classes:
                    raise ValueError(
                        f'mesh {number} needs a class below {num_classes}, or -1, for '
                        f'each of its {len(source)} triangles'
                    )
                given[number] = y = on_polygons(surface, y)
                known = np.flatnonzero(y >= 0)
                area = face_areas(surface.pos, surface.face.take(known, 1))
                if len(known) and (tile := self.sheets[number].tile) in place.finest:
                    area *= place.weights(tile)[known]  # Overlaps count once.
                found.append((source[known], y[known], area))
            source, y, area = map(np.concatenate, zip(*found))
            seeds.append(find_seeds(graph.nodes, source, y, area, num_classes))
        return seeds, given
