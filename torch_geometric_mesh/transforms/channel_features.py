from collections.abc import Sequence

from ..data import MeshData
from .base import MeshTransform, append_features


class ChannelFeatures(MeshTransform):
    """Appends named properties of the mesh's file to ``x``; see ``MeshData.channel``.

    A missing property is an error. NaN and infinite values become 0.

    Args:
        names: The properties, such as ``['intensity']``, or ``['color']`` for three
            columns from 0 to 255.
    """

    def __init__(self, names: Sequence[str]) -> None:
        self.names = (names,) if isinstance(names, str) else tuple(names)

    def forward(self, data: MeshData) -> MeshData:
        try:
            columns = [data.channel(name).nan_to_num(0, 0, 0) for name in self.names]
        except ValueError as error:
            needed = ', '.join(self.names)
            raise ValueError(f'the model needs {needed}, but {error}') from None
        data.x = append_features(data, columns)
        return data
