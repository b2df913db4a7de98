import math
from collections.abc import Sequence
from statistics import median
from typing import Any

import torch
import torch_geometric.transforms as T

from ... import transforms as MT
from ...data import MeshData
from ...nn import SurfaceFormer
from ...utils.kernel import thread_map
from ..cleanup import CleanParts
from ..plan import Plan
from ..preparation import raw_inputs
from ..recipe import Recipe
from ._pose_evidence import find_pose
from ._shape_evidence import (
    Parts,
    Sketch,
    find_sides,
    find_template,
    measure_parts,
    openness,
)
from .traits import Traits

_MEASURED = 10_000  # The faces to which shapes are simplified for measuring them.
_USUAL_PARTS = 16  # Shapes with more parts get a larger network, and less noise.
_RIGID = 0.6  # A template is used if position on it predicts this share of the labels.
_FLAT = 1e-5  # The distance within which faces count as coplanar, on a shape of area 1.
_MAX_CRUMB = 1e-3  # The largest share of a shape's area that counts as speckle.


def for_shapes(data: Traits, plan: Plan) -> Recipe:
    """SurfaceFormer on simplified copies of whole shapes, sized to the data and the
    budget."""
    # Colours and inputs can mark a border inside a flat region, which must then keep
    # its faces. They may also tell left from right, which rules out mirroring.
    is_plain = not (data.colors or data.inputs)
    evenness = 1e-5 if is_plain else 1e-2
    repair = MT.RepairSurface('shape')
    reduced = MT.Simplify(_MEASURED, evenness=evenness)
    labelled = [mesh for mesh in data.meshes if mesh.y is not None]
    stand_in = [raw_inputs, repair, MT.PoseFeatures(), reduced, MT.AlignAxes()]
    meshes = thread_map(T.Compose(stand_in), labelled)

    def appearance(number: int) -> torch.Tensor:
        steps = [raw_inputs, repair, *data.color_steps(), *data.input_steps(), reduced]
        mesh = T.Compose(steps)(labelled[number])
        colors = [mesh.texels.float().mean(1)] if data.colors else []
        return torch.cat([*colors, mesh.x] if data.inputs else colors, 1)

    pose = _pose_steps(plan, *find_pose(meshes, None if is_plain else appearance))
    parts = measure_parts(meshes) if meshes else Parts(1, 0, 0)
    sketches = list(map(Sketch.of, meshes))
    sides = find_sides(sketches, data.num_classes) if is_plain and not pose else None
    mirror = _mirror_steps(plan, sides, data.num_classes)
    opened = median(map(openness, meshes)) if meshes else 0
    why = 'an open surface may be scanned in part; less in a very short run'
    partial = round(min(2 * opened, 3 * data.effort, 0.3), 1)
    partial = plan.choose('partial', partial, why)
    match = _template_steps(plan, sketches, data.num_meshes, parts, bool(mirror))
    places = [MT.TemplateFeatures()] if match else []
    directions = [MT.TemplateDirections()] if match else []
    views = [MT.ViewFeatures(encoder)] if (encoder := data.image_encoder()) else []

    # Many parts have long borders, take long to learn, and are not learnt by heart.
    detail = max(parts.number / _USUAL_PARTS, 1)
    why = f'for the budget and {parts.number:.0f} parts'
    most = min(max(round(15_000 * (data.effort * detail) ** (1 / 3), -3), 5000), 20_000)
    largest = max((mesh.num_nodes for mesh in data.meshes), default=most)
    faces = plan.choose('faces', min(largest, most), f'{why}, or all there are')
    patches = plan.choose('patches', round(6 * faces**0.5), 'from the faces')
    width = 16 * min(max(round(2 * (data.effort * detail / 2) ** 0.2), 2), 4)
    width = plan.choose('width', width, why)
    why = f'less for more parts, of which there are {parts.number:.0f}'
    distortion = plan.choose('distortion', round(1 / detail, 2), why)
    dropout = plan.choose('dropout', round(0.1 / detail, 2), why)
    smoothing = plan.choose('smoothing', round(0.1 / detail, 2), why)
    why = 'more for more faces and fewer parts'
    coarsen = plan.choose('coarsen', round(min(faces / 20_000, 0.85) / detail, 1), why)
    if data.may_end_early:
        steps = round(1000 * detail * data.num_meshes ** (1 / 3), -2)
        plan.choose('steps', steps, 'a longer run seldom gains on these shapes')
    relief = MT.LocalRelief()
    batch_size = data.batch_size(min(max(round(6000 / faces), 2), 4))

    columns = MT.ShapePyramid.channels, *(step.channels for step in directions)
    own, *coarse = map(sum, zip(*columns))
    return Recipe(
        'surfaceformer',
        'shape',
        SurfaceFormer,
        {
            'pyramid_channels': (own, *(n + _channels(places) for n in coarse)),
            'in_channels': data.input_channels + _channels([*pose, relief]),
            'texture': 4 if data.colors else 0,
            'image_channels': _channels(views),
            'channels': (width, 2 * width, 3 * width),
            'dropout': dropout,
            'noise': dropout,
        },
        prepare=[
            repair,
            *data.color_steps(),
            *data.input_steps(),
            *pose,
            *(_undo_subdivision(meshes, data.meshes) if is_plain else []),
            MT.Simplify(faces, evenness=evenness),
            # On its own axes, a shape gets the same patches in any pose.
            MT.AlignAxes(),
            *match,
            *views,
        ],
        augment=[
            # A part lands elsewhere on the template than it does in the whole shape.
            MT.RandomCut(p=partial, then=match[0] if match else None),
            MT.RandomSimplify(0.2, coarsen, evenness),
            *mirror,
            MT.RandomWarp(0.1 * distortion),
            *data.turn_steps(),
            MT.RandomStretch(0.2 * distortion),
            MT.ShapePyramid(patches, seed=None),
            relief,
            *directions,
            *([MT.TemplateFeatures(std=0.03, drop=0.1)] if match else []),
            *([MT.TextureJitter()] if data.colors else []),
        ],
        finish=[MT.ShapePyramid(patches), relief, *directions, *places],
        views=plan.choose('views', 8, 'patches are random'),
        cleanup=_cleanup_steps(plan, parts, faces, bool(data.colors)),
        colors=data.colors,
        batch_size=plan.choose('batch_size', batch_size, 'from the faces and device'),
        split_batch=True,
        lr=plan.choose('lr', round(4e-3 * detail**0.33, 4), 'more for more parts'),
        weight_decay=0.05,
        muon=True,
        label_smoothing=smoothing,
        plan=plan,
    )


def _channels(steps: Sequence[Any]) -> int:
    return sum(step.channels for step in steps)


def _pose_steps(plan: Plan, pose: bool, size: bool) -> list[MT.PoseFeatures]:
    pose, size = (
        plan.choose(name, value, f'the labels {"need" if value else "do without"} it')
        for name, value in (('pose', pose), ('size', size))
    )
    return [MT.PoseFeatures(pose, size)] if pose or size else []


def _mirror_steps(plan: Plan, sides: list[int] | None, num_classes: int) -> list[Any]:
    """Without ``sides``, a mirror is used only if it is given, and swaps no class."""
    why = f'{"" if sides else "no "}classes were found to change sides in a mirror'
    if not plan.choose('mirror', bool(sides), why):
        return []
    return [MT.RandomSwapSides(sides or range(num_classes))]


def _template_steps(
    plan: Plan, sketches: Sequence[Sketch], count: int, parts: Parts, symmetric: bool
) -> list[Any]:
    """Returns the step that registers a shape to a template, if its parts lie at about
    the same place on every shape, and look alike: they are many, or in mirrored pairs.
    From more shapes than parts, the network learns the places by itself."""
    may_help = parts.number > count and (symmetric or parts.number > _USUAL_PARTS)
    if not sketches or not (plan.template or may_help):
        plan.choose('template', False, 'only a few shapes of like parts gain by one')
        return []
    template, score = find_template(sketches, symmetric)
    why = f'the place on one tells {score:.0%} of the labels'
    is_used = plan.choose('template', bool(score >= _RIGID), why)
    return [MT.MatchTemplate(torch.from_numpy(template))] if is_used else []


def _undo_subdivision(meshes: Sequence[MeshData], raw: Sequence[MeshData]) -> list[Any]:
    """Returns steps that merge coplanar faces. There are none if the training meshes
    have many coplanar faces themselves, since a border may then cross a plane."""
    merge = T.Compose([MT.NormalizeArea(), MT.Simplify(tolerance=_FLAT)])
    are_curved = all(merge(mesh).num_nodes > 0.9 * mesh.num_nodes for mesh in meshes)
    if not (meshes and are_curved):
        return []
    least = min(mesh.num_nodes for mesh in raw)
    return [MT.NormalizeArea(), MT.Simplify(least, _FLAT)]


def _cleanup_steps(plan: Plan, parts: Parts, faces: int, colors: bool) -> list[Any]:
    """The clean-up may move a border by about a twentieth of a typical part's width."""
    is_measured = parts.least_share > 0
    if not plan.choose('cleanup', is_measured, 'the usual, if there are labels'):
        return []
    reach = min(max(math.sqrt(faces / parts.number) / 20, 0.7), 2.5)
    least_share = min(parts.least_share, _MAX_CRUMB)
    return [CleanParts(reach, 0, least_share, colors, parts.concave_share > 0.8)]
