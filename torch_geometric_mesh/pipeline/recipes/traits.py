import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from ... import transforms as MT
from ...data import MeshData
from ...geometry.frame.vertical import Vertical
from ...utils.errors import Message, Option
from ...utils.files import PathLike
from ..plan import PlanLike


class Traits(NamedTuple):
    """What a recipe needs to know of the data, the machine and the budget.

    Attributes:
        kind: ``'shape'`` or ``'scene'``; see :class:`Recipe`.
        up: The index of the axis that is nearest to a scene's vertical.
        face_size: The side of a scene's typical face, in its unit.
        textured: Whether to use the meshes' textures, if the model can.
        vertex_colors: Whether to use the colours of their vertices, which must not show
            the labels.
        inputs: The properties that the user wants as features.
        input_channels: The total number of columns of those properties.
        device: The type of the device that trains: ``'cpu'`` or ``'cuda'``.
        max_time: The budget in seconds, if there is one.
        max_steps: The budget in steps, if there is one.
        num_meshes: The number of training meshes.
        num_classes: The number of classes.
        encoder: The image encoder for coloured meshes, as
            :meth:`transforms.ImageEncoder.pretrained` takes it, or ``None``.
        meshes: A few raw training meshes, spread over the set, with their classes in
            ``y``.
        vertical: The vertical of all scenes, if the user has given one.
        from_map: Whether labels come from polygons or a raster.
        may_end_early: Whether the budget is the default, not the user's.
        plan: The fields of the :class:`Plan` that the user has given.
    """

    kind: str
    up: int = 2
    face_size: float = 1.0
    textured: bool = False
    vertex_colors: bool = False
    inputs: tuple[str, ...] = ()
    input_channels: int = 0
    device: str = 'cpu'
    max_time: float | None = None
    max_steps: int | None = None
    num_meshes: int = 1
    num_classes: int = 2
    meshes: Sequence[MeshData] = ()
    encoder: PathLike | None = None
    vertical: Vertical | None = None
    plan: PlanLike = None
    from_map: bool = False
    may_end_early: bool = False

    @property
    def colors(self) -> tuple[str, ...]:
        """The ``colors`` of a recipe that uses all the colour that the meshes have."""
        if self.vertex_colors:
            return 'texture', 'vertex'
        return ('texture',) if self.textured else ()

    @property
    def effort(self) -> float:
        """The size of the budget, where 1 is five minutes or 5,000 steps on a CPU. On a
        GPU the same budget counts four times."""
        shares = (self.max_time or math.inf) / 300, (self.max_steps or math.inf) / 5000
        effort = min(shares) if self.max_time or self.max_steps else 1.0
        return effort if self.device == 'cpu' else 4 * effort

    def image_encoder(self) -> MT.ImageEncoder | None:
        if not self.colors or self.encoder is None:
            return None
        return MT.ImageEncoder.pretrained(self.encoder)

    def color_steps(self) -> list[Any]:
        """The step that sets ``texels``, if there is colour."""
        if self.vertex_colors:
            return [MT.ColorSamples()]
        return [MT.TextureSamples()] if self.textured else []

    def input_steps(self) -> list[Any]:
        """The step that appends :attr:`inputs` to ``x``, if there are any."""
        return [MT.ChannelFeatures(self.inputs)] if self.inputs else []

    def refuse_inputs(self, model: str) -> None:
        """For a recipe whose model takes no further features."""
        if self.inputs:
            text = f'{model} takes no further features; leave out '
            raise ValueError(Message(text, Option('inputs')))

    def turn_steps(self) -> list[Any]:
        """Returns the steps that rotate a sample at random: freely for a shape, and for
        a scene about its vertical, with a random mirror."""
        if self.kind == 'shape':  # No mirror: users' classes may tell left from right.
            return [MT.RandomRotate3D(180)]
        degrees = [180 * (axis == self.up) for axis in range(3)]
        return [MT.RandomRotate3D(degrees), MT.RandomMirror((self.up + 1) % 3)]

    def batch_size(self, on_cpu: int) -> int:
        """Returns the batch size for the device, given that for a CPU. A GPU takes
        about as long for four small samples as for one."""
        return on_cpu if self.device == 'cpu' else 4 * on_cpu
