from typing import NamedTuple

from torch import Tensor

LEVELS = ('face', 'patch', 'region')


class PyramidLevel(NamedTuple):
    """One level of ``data.pyramid``, whose nodes are faces, patches or regions.

    Attributes:
        x: Their features, ``[N, C]``.
        edge_index: Links, from a neighbour to its node, ``[2, E]``.
        edge_attr: The links' features, ``[E, 8]``.
        parent: Each node's node in the next level, ``[N]``; regions have none.
        share: Its weight in that one's mean, ``[N]``.
    """

    x: Tensor
    edge_index: Tensor
    edge_attr: Tensor
    parent: Tensor | None
    share: Tensor | None


def pyramid_key(level: int, field: str) -> str:
    """The attribute of a mesh that holds a level's field."""
    return f'pyramid_{LEVELS[level]}_{field}'


# For each attribute that holds indices, the one whose rows they count.
POINTS_INTO = {pyramid_key(i, 'edge_index'): pyramid_key(i, 'x') for i in range(3)} | {
    pyramid_key(i, 'parent'): pyramid_key(i + 1, 'x') for i in range(2)
}
