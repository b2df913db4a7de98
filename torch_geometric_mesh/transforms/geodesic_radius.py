from collections.abc import Sequence
from itertools import pairwise

from ..data import MeshData
from ..geometry.tokens import geodesic_tokens, nearest_faces
from .base import MeshTransform, positive

MAX_SAMPLES = 32_768


class GeodesicRadius(MeshTransform):
    """Samples MeshFormer's tokens, and stores which lie within range of each other.

    Tokens are vertices, spread by farthest-point sampling. A token's ranges are
    ``ratios`` of its own largest geodesic distance, so the relation is not symmetric,
    and no range reaches another component. The result is ``data.tokens``, and
    ``data.tokens.edge_index(i)`` gives the edges of range ``i``. All ranges together
    take one byte for each pair of tokens.

    Only indices and ratios are stored, so they stay valid after rotation and scaling.

    Args:
        num_samples: The number of tokens; a smaller mesh uses all its vertices.
        ratios: The ranges, ascending.
        group_size: How many nearest vertices, itself included, describe a token.
    """

    def __init__(
        self,
        num_samples: int,
        ratios: Sequence[float] = (1 / 8, 1 / 4, 1 / 2, 1),
        group_size: int = 16,
    ) -> None:
        if num_samples > MAX_SAMPLES:
            raise ValueError(
                f"'num_samples' is {num_samples}; the limit is {MAX_SAMPLES}"
            )
        if not 0 < len(ratios) < 256 or not all(
            a < b for a, b in pairwise([0, *ratios])
        ):
            raise ValueError(f"'ratios' must be positive and ascend, got {ratios}")
        self.num_samples = positive('num_samples', num_samples)
        self.ratios = tuple(ratios)
        self.group_size = positive('group_size', group_size)

    def forward(self, data: MeshData) -> MeshData:
        group, level, nearest, weight = geodesic_tokens(
            data.pos, data.welded_face, self.num_samples, self.ratios, self.group_size
        )
        data.token_group, data.token_level = group, level.flatten()
        data.token_home = nearest_faces(data.pos, data.welded_face, group[:, 0])
        data.token_count = group.new_tensor([len(group)])
        data.token_ratios = weight.new_tensor([self.ratios])
        data.vertex_token, data.vertex_token_weight = (
            nearest[data.weld],
            weight[data.weld],
        )
        return data
