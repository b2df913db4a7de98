"""Which meshes are tiles of one survey, by their bounding boxes ``[N, 2, 3]``."""

import numpy as np

from ..utils.arrays import Array

_GAP = 0.05  # The widest gap between touching tiles, as a share of the smaller's size.
_MARGIN_GAP = 0.1  # The widest gap between neighbours, as a share of their margin.
# Two boxes cover the same place if they overlap by this share of the smaller one's size
# along every axis.
_OVERLAP = 0.25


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


def beside(boxes: Array, number: int, margin: float) -> Array:
    """Returns the indices of the tiles that give context to tile ``number``. They touch
    it, up to a gap that is small against the ``margin`` of context, and do not cover
    the same place."""
    overlap, smaller = _overlaps(boxes, boxes[number])
    touches = (overlap >= -_MARGIN_GAP * margin).all(1)
    return np.flatnonzero(touches & (overlap < _OVERLAP * smaller).any(1))


def _overlaps(boxes: Array, box: Array) -> tuple[Array, Array]:
    """Returns how far each of ``boxes`` overlaps ``box`` along each axis, negative for
    a gap, and the smaller of the two boxes' sizes along that axis. Both are
    ``[N, 3]``."""
    low, high = boxes.swapaxes(0, 1)
    overlap = np.minimum(high, box[1]) - np.maximum(low, box[0])
    return overlap, np.minimum(high - low, box[1] - box[0])
