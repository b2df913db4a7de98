"""The surfaces of one tile of the synthetic town, as grids of points in metres."""

from typing import NamedTuple

import numpy as np

from ..utils.arrays import Array

GRASS, ROAD, VEHICLE, FURNITURE, ROOF, FACADE, SHRUB, TREE, SOIL, WALL, CHIMNEY = range(
    11
)
TILE = 52.0
_LOT = TILE / 4


class Patch(NamedTuple):
    """A grid of points whose normal is (step in rows) x (step in columns)."""

    points: Array  # [R + 1, C + 1, 3]
    label: Array  # [R, C]
    keep: Array  # [R, C]


def waves(points: Array, length: float, rng: np.random.Generator) -> Array:
    """Smooth noise of deviation 1 at each point, with waves about this long."""
    frequency = rng.normal(0, 4 / length, (3, 8))
    phase = points @ frequency + rng.uniform(0, 2 * np.pi, 8)
    return np.sin(phase.astype(np.float32)).sum(1) / 2


class Town:
    """Four by four lots: two crossing streets, houses, parks and yards.

    Most classes have a look-alike, so that some things can be told only by where they
    stand, and some not at all.
    """

    def __init__(self, cell: float, rng: np.random.Generator) -> None:
        cells = max(round(TILE / cell), 16)
        self.cell, self.rng = TILE / cells, rng
        self.patches: list[Patch] = []
        self.ground = self._quad((0, 0, 0), (TILE, 0, 0), (0, TILE, 0), GRASS)
        street_x, street_y = rng.integers(4, size=2)
        uses = iter(rng.permutation(['house'] * 5 + ['park'] * 2 + ['yard'] * 2))
        for i, j in np.ndindex(4, 4):
            x, y = (i + 0.5) * _LOT, (j + 0.5) * _LOT
            if i == street_x or j == street_y:
                self._street(x, y, along_y=i == street_x)
            else:
                getattr(self, f'_{next(uses)}')(x, y)

    def _add(self, points: Array, label: int) -> Patch:
        shape = (points.shape[0] - 1, points.shape[1] - 1)
        self.patches.append(Patch(points, np.full(shape, label), np.ones(shape, bool)))
        return self.patches[-1]

    def _steps(self, length: float, least: int = 1) -> Array:
        return np.linspace(0, 1, max(round(length / self.cell), least) + 1)

    def _quad(self, corner: tuple, u: tuple, v: tuple, label: int) -> Patch:
        a, b = (self._steps(float(np.linalg.norm(w)))[:, None] * w for w in (u, v))
        return self._add(corner + a[:, None] + b[None], label)

    def _snap(self, *values: float) -> list[float]:
        return [round(value / self.cell) * self.cell for value in values]

    def _cells(
        self, x: float, y: float, width: float, depth: float
    ) -> tuple[slice, ...]:
        ranges = ((x, x + width), (y, y + depth))
        return tuple(
            slice(round(a / self.cell), round(b / self.cell)) for a, b in ranges
        )

    def _sides(self, corner: tuple, size: tuple, label: int) -> list[Patch]:
        (x, y, z), (w, d, h) = corner, size
        walk = [
            (x, y, w, 0),
            (x + w, y, 0, d),
            (x + w, y + d, -w, 0),
            (x, y + d, 0, -d),
        ]
        return [
            self._quad((a, b, z), (u, v, 0), (0, 0, h), label) for a, b, u, v in walk
        ]

    def _box(self, x: float, y: float, z: float, size: tuple, label: int) -> None:
        w, d, h = size
        self._sides((x - w / 2, y - d / 2, z), size, label)
        self._quad((x - w / 2, y - d / 2, z + h), (w, 0, 0), (0, d, 0), label)

    def _crown(self, center: tuple, radius: float, label: int) -> None:
        down = 0.15 + 2.4 * self._steps(2.4 * radius, 3)[:, None]
        around = 2 * np.pi * self._steps(2 * np.pi * radius, 5)[None]
        ring = np.sin(down) * np.exp(1j * around)
        unit = np.stack(np.broadcast_arrays(ring.real, ring.imag, np.cos(down)), -1)
        self._add(center + radius * unit, label)

    def _cover(
        self, x: float, y: float, width: float, depth: float, label: int
    ) -> None:
        """Gives a class to a piece of ground with a ragged edge, about this centre."""
        points = self.ground.points[1:, 1:] - self.cell / 2
        beyond = (np.abs(points[..., :2] - (x, y)) - (width / 2, depth / 2)).max(2)
        ragged = waves(points.reshape(-1, 3), 5, self.rng).reshape(beyond.shape)
        self.ground.label[beyond < 0.3 * ragged] = label

    def _shrubs(self, x: float, y: float, count: int) -> None:
        for dx, dy in self.rng.choice([-5.2, 5.2], (count, 2)):
            radius = 0.6 + 1.3 * self.rng.random() ** 2
            self._crown(
                (x + dx, y + dy * self.rng.random(), 0.7 * radius), radius, SHRUB
            )

    def _tree(self, x: float, y: float, radius: float) -> None:
        """A young tree has its crown as low as a large shrub."""
        trunk = radius * self.rng.uniform(0.1, 1.3)
        self._box(x, y, 0, (0.4, 0.4, trunk + 0.3), TREE)
        self._crown((x, y, trunk + 0.8 * radius), radius, TREE)

    def _vehicle(self, x: float, y: float, turn: slice) -> None:
        """A car, or a van, which has the form of a container or a shed."""
        length, height = self.rng.uniform((3.4, 1.5), (5, 2.3))
        if self.rng.random() < 0.4:
            self._box(x, y, 0, (*[length, 2][turn], height), VEHICLE)
        else:
            self._box(x, y, 0, (*[length, 1.8][turn], 0.9), VEHICLE)
            self._box(x, y, 0.9, (*[length / 2, 1.6][turn], 0.6), VEHICLE)

    def _hut(self, x: float, y: float, z: float, size: tuple) -> None:
        self._box(x, y, z, size, FACADE)
        self.patches[-1].label[:] = ROOF

    def _street(self, x: float, y: float, along_y: bool) -> None:
        self.ground.label[self._cells(x - _LOT / 2, y - _LOT / 2, _LOT, _LOT)] = ROAD
        turn = slice(None, None, -1 if along_y else 1)
        for side in (-3, 3):
            dx, dy = [self.rng.uniform(-3, 3), side][turn]
            if (draw := self.rng.random()) < 0.5:
                self._vehicle(x + dx, y + dy, turn)
            elif draw < 0.6:  # A skip.
                self._box(x + dx, y + dy, 0, (*[3.4, 1.7][turn], 1.3), FURNITURE)
        dx, dy = [self.rng.uniform(-5, 5), 5.5][turn]
        self._box(x + dx, y + dy, 0, (0.3, 0.3, self.rng.uniform(2, 5)), FURNITURE)
        if self.rng.random() < 0.5:  # A verge.
            (dx, dy), (w, d) = [0, -5.3][turn], [10, 2.4][turn]
            self._cover(x + dx, y + dy, w, d, self.rng.choice([GRASS, SOIL]))

    def _house(self, x: float, y: float) -> None:
        self._shrubs(x, y, 2)
        dx, dy = self.rng.uniform(-3, 3, 2)  # A forecourt, paved or of gravel.
        self._cover(x + dx, y + dy, 7, 7, self.rng.choice([ROAD, SOIL]))
        w, d, h = self._snap(*self.rng.uniform((5, 5, 2.6), (9, 9, 7.5)))
        x, y = self._snap(x - w / 2, y - d / 2)
        self.ground.keep[self._cells(x, y, w, d)] = False
        walls = self._sides((x, y, 0), (w, d, h), FACADE)
        roof = self._quad((x, y, h), (w, 0, 0), (0, d, 0), ROOF)
        rise = self.rng.choice([0, 2, 3])
        for patch in (*walls, roof):  # Lifts the ridge, and the gables with it.
            _, py, pz = np.moveaxis(patch.points, -1, 0)
            pz += rise * (1 - np.abs(2 * (py - y) / d - 1)) * pz / h
        place = x + w * self.rng.uniform(0.2, 0.8), y + 0.4 * d
        side, height = self.rng.uniform((0.6, 1), (1.3, 1.9))
        self._box(*place, h + 0.7 * rise, (side, side, height), CHIMNEY)
        if self.rng.random() < 0.6:  # A dormer, or the head of a stair.
            place = x + w * self.rng.uniform(0.25, 0.75), y + 0.75 * d
            self._hut(*place, h + 0.3 * rise, (self.rng.uniform(1, 2), 1.3, 1.4))

    def _park(self, x: float, y: float) -> None:
        self._shrubs(x, y, 3)
        self._cover(x, y + self.rng.uniform(-4, 4), _LOT, 2, SOIL)  # A path.
        for side in (-3, 3):
            self._tree(x + side, y + self.rng.uniform(-3, 3), self.rng.uniform(1.1, 3))

    def _yard(self, x: float, y: float) -> None:
        self._cover(x, y, 10, 10, self.rng.choice([SOIL, SOIL, ROAD]))
        crate = tuple(self.rng.uniform((1.5, 0.7, 0.8), (4, 2, 2.2)))
        self._box(x + self.rng.uniform(-2, 2), y - 2.5, 0, crate, FURNITURE)
        if self.rng.random() < 0.5:
            self._vehicle(x + 1, y + 2.5, slice(None))
        else:
            self._hut(x + 1, y + 2.5, 0, (self.rng.uniform(2.5, 4.5), 2.2, 2.2))
        x, y, size = self._snap(x - 5, y - 5, 10)
        # Sheets that stand on the ground's own edges: three faces meet there.
        for corner, along in (
            ((x, y, 0), (size, 0, 0)),
            ((x, y + size, 0), (0, -size, 0)),
        ):
            (height,) = self._snap(max(self.rng.uniform(1, 2.4), self.cell))
            is_hedge = along[1] != 0 and self.rng.random() < 0.5
            self._quad(corner, along, (0, 0, height), SHRUB if is_hedge else WALL)
