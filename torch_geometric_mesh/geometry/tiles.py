"""Which meshes are tiles of one survey, by their bounding boxes ``[N, 2, 3]``."""

import numpy as np

from ..utils.arrays import Array

_GAP = 0.05  # Of the smaller tile's size, that may lie between two tiles.
_OVERLAP = 0.25  # Of the smaller tile, across their border.


def stacked_boxes(boxes: Array) -> Array:
    """Which boxes cover the place of another, as a mask ``[N]``."""
    pairs = (_overlaps(boxes, box) for box in boxes)
    return np.array([(o >= _OVERLAP * size).all(1).sum() > 1 for o, size in pairs])


def touching_tiles(boxes: Array) -> list[list[int]]:
    """Groups the boxes that touch, unless any two of them cover the same place."""
    group = np.arange(len(boxes))
    for box in boxes:
        overlap, smaller = _overlaps(boxes, box)
        touches = overlap.min(1) >= -_GAP * smaller.max(1)
        group[np.isin(group, group[touches])] = group[touches].min()
    alone = np.isin(group, group[stacked_boxes(boxes)])
    group[alone] = np.flatnonzero(alone)
    return [np.flatnonzero(group == i).tolist() for i in sorted(set(group.tolist()))]


def _overlaps(boxes: Array, box: Array) -> tuple[Array, Array]:
    """Along each axis, how far each box overlaps one, and the smaller one's size."""
    low, high = boxes.swapaxes(0, 1)
    overlap = np.minimum(high, box[1]) - np.maximum(low, box[0])
    return overlap, np.minimum(high - low, box[1] - box[0])
