"""The features of a scan's nodes that need the whole place."""

import numpy as np

from ...geometry.terrain import terrain_heights
from ..classification.classified import survey_features
from .describe import Graph
from .locate import ByCell
from .nodes import blurred

_WIDTHS = 0.1, 1.5, 10  # A node's least, usual and greatest side, in metres.
# About the mean and the deviation of the three measures of height in a survey.
_HEIGHT_MEAN = np.array([1.2, 0.45, 0.35], np.float32)
_HEIGHT_DEVIATION = np.array([1.3, 0.42, 0.38], np.float32)


def settled(graph: Graph, classify: bool | None = False) -> Graph:
    """Adds the height above the terrain to the standardised features of a scan, and
    smooths all of them up to visible edges. With ``classify``, it then adds what that
    finds. Other graphs stay as they are."""
    if not isinstance(graph.locate, ByCell):
        return graph
    nodes = graph.nodes
    # Nodes of an unlikely size are not in metres, and are taken to be of the usual one.
    # Rounded, it gives the terrain the same pixels however the place is cut.
    width = float(f'{np.median(nodes.area) ** 0.5:.2g}')
    scale = 1 if _WIDTHS[0] < width < _WIDTHS[2] else _WIDTHS[1] / width
    height = terrain_heights(scale * nodes.center, 1.1 * scale * width)
    own = np.column_stack(
        [np.arcsinh(2 * height), np.tanh(height), np.tanh(height / 3)]
    )
    own = np.hstack([own, *blurred(nodes.link, nodes.border, own, [3])])
    # A fixed scale makes a height mean the same in every place.
    own = (own - np.tile(_HEIGHT_MEAN, 2)) / np.tile(_HEIGHT_DEVIATION, 2)
    weight = nodes.border / (1 + nodes.barrier**2) ** 2
    # The heights count twice, beside a hundred other statistics.
    [x] = blurred(nodes.link, weight, np.hstack([nodes.x, own, own]), [2])
    [image] = blurred(nodes.link, weight, nodes.image, [2])
    if classify:
        x = np.hstack([x, survey_features(graph)])
    return graph._replace(nodes=nodes._replace(x=x, image=image))
