"""The bare ground of a map, from the faces that are labelled as ground. Lengths are in
metres, and images ``[X, Y]`` are NaN where they have no height."""

import numpy as np
from scipy import ndimage

from ...geometry.cover import Grid
from ...geometry.terrain import Terrain, fill_terrain, find_terrain
from ...utils.arrays import Array

GROUNDS = 'ground', 'terrain'
COVERS = (
    *('road', 'street', 'pavement', 'paved', 'impervioussurface', 'bare', 'soil'),
    *('sand', 'gravel', 'grass', 'lawn', 'field', 'water'),
)

_SPACING = 0.5  # Of the pixels on which the terrain is fitted.
# The pixels of each round of the lower envelope, and how far above it ground may lie.
_ROUNDS = [(32, 1), (32, 1), (16, 0.5), (16, 0.3), (16, 0.2), *[(8, 0.1)] * 3, (4, 0.1)]
_LOW = 0.05  # So far above the envelope a pixel lies on it, and so far below under it.
_NARROW = 6.0  # A bump is narrower than this.
_BUMP, _THING = 0.25, 1.2  # It is at least so high; a car or a shed at least so.
_CLUTTER = 0.0075, 150.0  # Clutter is this share of things within this width.
_STEEP = 0.6  # Where the surface rises by more per metre, it parts its patches.
_CLIFF = 1.5  # Where it rises by more, it is a wall or a flank.
_UPLAND = 150.0  # The square metres of the smallest hillside or terrace.
_CUT_OFF = 0.45  # It is a roof if more than this share of its rim is drop or building.
_RAISED = 0.8  # So far above the envelope it begins, and so far a drop falls.
_LEDGE = 1.5  # Smooth ground that is no higher above the rest keeps its own height.
_RIM = 3.0  # So near to what stands, the ground may be its foot.
_FOOT = 0.2  # In clutter, the filling starts from no higher above the envelope.


def found_ground(grid: Grid, surface: Array, may_be: Array) -> Array:
    """The heights of the pixels that are formed like ground, which it ``may_be``."""
    step, seen = _step(grid, surface), ~np.isnan(surface)
    coarse = _Pixels(grid, surface, step)
    bare = may_be[::step, ::step][coarse.seen]
    terrain = find_terrain(coarse.points(coarse.seen), coarse.spacing, bare)
    on_it = seen & (surface - _resampled(terrain, grid) < _BUMP)
    return np.where(on_it, surface, np.nan)


def bare_ground(grid: Grid, surface: Array, ground: Array, built: Array) -> Terrain:
    """Fits a terrain to the ``ground``, and fills it in under the rest of the surface.

    Labels are taken at their word unless they are cluttered, as where cars count as
    road or a roof is taken for a yard. There, only those smooth patches count that
    reach down to the ground's lower envelope, and wide slopes and terraces. The filling
    starts a little away from whatever stands, since meshes round off its foot.
    ``built`` is the mask of buildings.
    """
    ground = _off_roofs(grid, surface, ground, built)
    step = _step(grid, ground)
    labelled = ~np.isnan(ground[::step, ::step])
    pixels = _Pixels(grid, np.where(np.isnan(ground), surface, ground), step)
    above = pixels.above(_envelope(pixels, labelled))
    low = labelled & (above < _LOW) | (above < -_LOW)

    bump, slope = pixels.bumps(_NARROW), pixels.slope()
    things, width = labelled & (bump > _THING), pixels.window(_CLUTTER[1])
    excess = ndimage.uniform_filter(things - np.float32(_CLUTTER[0]) * labelled, width)
    smooth = labelled & ~(slope > _STEEP) & (bump < _BUMP)
    sound = labelled & (excess < 0)
    if (sound != labelled).any():
        patch, _ = ndimage.label(smooth)
        sound |= _share(patch, low, smooth)[patch] > 0.02
        raised = labelled & (above > _RAISED) & (bump < _RAISED) & ~(slope > _CLIFF)
        sound |= labelled & _uplands(pixels, raised, built[::step, ::step])

    stands = pixels.seen & ~sound & (above > 2 * _BUMP)
    inner = sound & ~ndimage.maximum_filter(stands, pixels.window(2 * _RIM))
    inner &= (excess < 0) | (above < _FOOT)
    known = low | inner if (low | inner).any() else labelled
    height = _resampled(
        fill_terrain(pixels.points(known), pixels.box, pixels.spacing), grid
    )
    sound |= smooth & (pixels.z - height[::step, ::step] < _LEDGE)
    is_bare = pixels.enlarged(sound) & ~np.isnan(ground) | (ground - height < _BUMP)
    return Terrain(np.where(is_bare, ground, np.fmin(height, surface)), *grid[:2])


class _Pixels:
    """Every ``step``-th pixel of an image of heights, along both axes."""

    def __init__(self, grid: Grid, heights: Array, step: int) -> None:
        self.z, self._grid, self._step = heights[::step, ::step], grid, step
        self.seen, self.spacing = ~np.isnan(self.z), step * grid.spacing
        self.box = grid.corner + np.array([[0, 0], grid.shape]) * grid.spacing

    def points(self, mask: Array) -> Array:
        places = np.multiply(np.nonzero(mask), self._step)
        return np.c_[self._grid.points(places), self.z[mask]]

    def enlarged(self, mask: Array) -> Array:
        (rows, columns), step = self._grid.shape, self._step
        return mask.repeat(step, 0).repeat(step, 1)[:rows, :columns]

    def above(self, terrain: Terrain) -> Array:
        return self.z - _resampled(terrain, self._grid, self._step)

    def slope(self) -> Array:
        padded = np.pad(self.z, 1, 'edge')
        return np.hypot(*np.gradient(padded, self.spacing))[1:-1, 1:-1]

    def bumps(self, width: float) -> Array:
        """How far each pixel stands out, as a part of something narrower than
        ``width``. A slope that runs on beyond the rim does not."""
        size = self.window(width)
        high = np.pad(np.nan_to_num(self.z, nan=np.inf), size, constant_values=np.inf)
        return self.z - ndimage.grey_opening(high, size)[size:-size, size:-size]

    def window(self, width: float) -> int:
        return 2 * max(round(width / self.spacing / 2), 1) + 1


def _step(grid: Grid, heights: Array) -> int:
    step = max(round(_SPACING / grid.spacing), 1)
    return 1 if np.isnan(heights[::step, ::step]).all() else step


def _off_roofs(grid: Grid, surface: Array, ground: Array, built: Array) -> Array:
    """Takes from the ``ground`` the patches that mostly end flush with a roof. A
    courtyard does not, since walls part it from the roof."""
    pixels = _Pixels(grid, surface, step := _step(grid, surface))
    even, is_top = ~(pixels.slope() > _CLIFF), surface - ground < _BUMP
    patch, count = ndimage.label(own := even & is_top[::step, ::step])
    rim = own & ~ndimage.minimum_filter(own, 3, mode='constant')
    flush = ndimage.maximum_filter(even & built[::step, ::step], 3)
    is_roof = _share(patch, flush, rim) > 0.5
    if is_roof.sum() == count:
        return ground
    return np.where(pixels.enlarged(is_roof[patch]) & is_top, np.nan, ground)


def _envelope(pixels: _Pixels, labelled: Array) -> Terrain:
    """A smooth surface through the lowest labelled pixels, and through any that lie
    under those. Each round fits a finer one to what is not far above the last."""
    some = np.zeros_like(labelled)
    some[::3, ::3] = pixels.seen[::3, ::3]
    some = some if labelled[some].any() else pixels.seen
    points, labelled = pixels.points(some), labelled[some]
    kept = labelled
    for spacing, most in _ROUNDS:
        terrain = fill_terrain(points[kept], pixels.box, spacing)
        above = terrain.above(points)
        lower = labelled & (above < most) | (above < -_LOW)
        kept = lower if lower.any() else kept
    return terrain


def _uplands(pixels: _Pixels, raised: Array, built: Array) -> Array:
    """The wide patches of ``raised`` that are hillsides or terraces, and their
    surroundings. Those that end mostly at drops or at ``built`` pixels are roofs."""
    width = pixels.window(_NARROW / 2)
    wide = ndimage.maximum_filter(ndimage.minimum_filter(raised, width), width)
    patch, _ = ndimage.label(wide)
    rim = wide & ~ndimage.minimum_filter(wide, 3, mode='constant')
    falls = pixels.z - ndimage.minimum_filter(
        np.nan_to_num(pixels.z, nan=np.inf), width
    )
    drop = (falls > _RAISED) & ndimage.maximum_filter(pixels.slope() > _CLIFF, width)
    ends = drop | ndimage.maximum_filter(built, width)
    is_land = np.bincount(patch.ravel()) * pixels.spacing**2 > _UPLAND
    is_land &= _share(patch, ends, rim) < _CUT_OFF
    return ndimage.maximum_filter(wide & is_land[patch], pixels.window(_NARROW))


def _share(patch: Array, mask: Array, among: Array) -> Array:
    """For each patch, the share of its pixels ``among`` that are in the mask."""
    own, count = patch[among], patch.max() + 1
    return np.bincount(own, mask[among], count) / np.bincount(own, None, count).clip(1)


def _resampled(terrain: Terrain, grid: Grid, step: int = 1) -> Array:
    """The terrain at every ``step``-th pixel of a grid."""
    first = (grid.corner + grid.spacing / 2 - terrain.corner) / terrain.spacing - 0.5
    shape = [-(-size // step) for size in grid.shape]
    scale = [step * grid.spacing / terrain.spacing] * 2
    return ndimage.affine_transform(
        terrain.height, scale, first, shape, np.float32, order=1, mode='nearest'
    )
