import sys
from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from dataclasses import asdict
from os.path import isfile
from pathlib import Path
from typing import Any

from torch_geometric.data import Data

from ..data import as_mesh
from ..datasets import ClassMap
from ..geometry.frame.vertical import Vertical
from ..io.labels.position.sources import RASTER, VECTORS, position_sources
from ..io.site import Site
from ..pipeline import Recipe, Segmenter, load_model, save_model, with_classes
from ..pipeline.plan import Plan, PlanLike
from ..pipeline.recipes.choice import check_choice, kind_of
from ..transforms.image_encoder import DEFAULT_ENCODER
from ..utils.devices import Device, current_device, takes_device
from ..utils.errors import Message, Option
from ..utils.files import PathLike
from ..utils.fingerprint import fingerprint
from ..utils.precision import uses_bfloat16
from ..utils.processes import Processes
from .choosing import recipe_for
from .fit import check_budget, fit_on
from .prepared import PreparedMeshes, digest_if_present
from .progress import EarlyEnd
from .run_folder import RunFolder
from .samples import seed_everything, spread
from .sources import Meshes, Splits, in_metres, in_regions, load_splits, site_of

DEFAULT_TIME = 600.0  # Seconds.
_VAL_FRACTION = 0.15
# With fewer shapes, none is held out: training would miss it, and its score would say
# little.
_FEW_SHAPES = 10


@takes_device
def train(
    data: Meshes,
    out: PathLike,
    model: str | Recipe | None = None,
    max_time: float | None = None,
    max_steps: int | None = None,
    kind: str | None = None,
    texture: bool = True,
    init: PathLike | None = None,
    labels: str | None = None,
    classes: ClassMap | None = None,
    ignore: Iterable[int | str] = (),
    val_fraction: float | None = None,
    seed: int = 0,
    overwrite: bool = False,
    cache_dir: PathLike | None = None,
    devices: int = 1,
    num_nodes: int = 1,
    log: bool = True,
    *,
    val: Sequence[Data] | None = None,
    inputs: Sequence[str] = (),
    encoder: PathLike | None = DEFAULT_ENCODER,
    up: Vertical | None = None,
    batch_size: int | None = None,
    lr: float | None = None,
    logger: Any = None,
    callbacks: Sequence[Any] = (),
    device: Device | None = None,
    crs: str | None = None,
    scale: float | None = None,
    plan: PlanLike = None,
) -> Segmenter:
    """Trains a model on labelled meshes, and saves the best one.

    The curves, the cache and the state are kept in the folder ``<out>.run``. If a run
    is interrupted, the same call without ``overwrite`` resumes it. ``out`` itself is
    written only when training has finished.

    Args:
        data: A folder or tileset as :class:`MeshFolder` reads it, which is not written
            to; or a dataset or list of raw meshes with ``y`` for each face or vertex.
        out: The model's file.
        model: A name in :data:`RECIPES`, or a recipe. (default: ``'surfaceformer'``)
        max_time: The budget in seconds, counted from the first step. (default: 600
            without ``max_steps``; a run on shapes then ends early after its plan's
            ``steps``)
        max_steps: The budget in steps.
        kind: ``'shape'`` or ``'scene'``, in place of what :func:`io.find_site` finds.
        texture: Whether SurfaceFormer uses the meshes' textures and vertex colours, if
            they have any.
        init: The file of a model to fine-tune. Its classes may differ from the data's.
        labels: Where a folder's labels are stored. See :class:`MeshFolder` for this,
            ``classes`` and ``ignore``.
        classes: Class names for the files' labels.
        ignore: Labels that count as unlabelled.
        val_fraction: The share of the data that is held out for validation if there is
            no ``val/`` or ``val``. (default: 0.15, or 0 for fewer than ten shapes)
        seed: The seed of the split, the initial weights and the samples.
        overwrite: Whether to start afresh, and replace any model or unfinished run.
        cache_dir: The folder for prepared meshes. (default: ``<out>.run/cache``)
        devices: The number of processes on each machine; see :func:`fit`.
        num_nodes: The number of machines.
        log: Whether to report on standard error.
        val: The validation meshes, if ``data`` is a dataset.
        inputs: Properties of the mesh files that SurfaceFormer gets as features.
        encoder: The pretrained ResNet that computes image features of coloured meshes:
            its name on the Hugging Face hub, or its folder. ``None`` or ``'none'``
            trains without one.
        up: The vertical of these scenes, as ``'z'``, ``'-y'`` or three numbers. By
            default it is found for each place. The model does not keep it.
        batch_size: Overrides the recipe's batch size.
        lr: Overrides the recipe's peak learning rate.
        logger: One of Lightning's loggers, or ``'tensorboard'``; see :func:`fit`.
        callbacks: Objects with any of the methods that :class:`Loop` lists.
        device: The device to train on; see :func:`fit`.
        crs: The coordinate system of a folder's scenes, which gives their unit.
        scale: The metres in a unit of a folder's meshes.
        plan: Fields of the :class:`Plan` that are not to be chosen from the data, such
            as ``{'width': 64}``. The model's ``recipe.plan`` has all that were used.
    """
    may_end_early = max_time is None and max_steps is None
    max_time = DEFAULT_TIME if may_end_early else max_time
    check_budget(max_time, max_steps)
    inputs = [inputs] if isinstance(inputs, str) else inputs
    _check_options(model, init, kind, texture, inputs)
    rates = {'batch_size': batch_size, 'lr': lr}
    plan = Plan.given(plan).values | {k: v for k, v in rates.items() if v is not None}
    processes = Processes(devices, num_nodes)
    start = None if init is None else load_model(init)
    given = start.recipe if start else model if isinstance(model, Recipe) else None
    if given is not None:
        given.to_dict()  # Fails now, not after training, if it cannot be saved.
    out, is_first = Path(out).expanduser(), processes.rank == 0
    run, log = RunFolder(out.with_name(f'{out.name}.run')), log and is_first
    cache = Path(cache_dir or run.path / 'cache')
    _check_out(out, run, overwrite or not is_first)

    with run.locked(out) if is_first else nullcontext():
        _check_out(out, run, overwrite or not is_first)  # A run may just have ended.
        if not is_first:  # It waits for the first to choose, and to fill the cache.
            chosen = processes.start().from_first()
            given = given or Recipe.from_dict(chosen)
        options: Any = up, kind or (given and given.kind), crs, scale
        if (site := site_of(data, *options)) and log:
            _say(str(site))
        kind = site.kind if site else options[1] or _kind_in_memory(data, crs, scale)
        if up is not None and kind == 'shape':
            text = ' is for scenes, and these are shapes; if they are not, give '
            raise ValueError(Message(Option('up'), text, Option('kind', 'scene')))
        if val_fraction is None:
            is_few = len(site.places if site else data) < _FEW_SHAPES  # type: ignore[arg-type]
            val_fraction = 0 if is_few and kind == 'shape' else _VAL_FRACTION
        options = val, classes, [*ignore], val_fraction, seed
        splits = load_splits(
            data, *options, labels=labels, cache_dir=cache, log=log, site=site
        )
        if len(splits.classes) < 2:
            text = (
                f'all labels are {splits.classes.names[0]!r}; name the real ones with '
            )
            raise ValueError(Message(text, Option('labels')))
        if site is not None:
            splits, up = _as_predicted(splits, site, start.recipe if start else model)
        seed_everything(seed)
        known: dict[str, Any] = {'max_time': max_time, 'max_steps': max_steps, 'up': up}
        known['encoder'] = None if encoder == 'none' else encoder
        name = model if isinstance(model, str) else None
        sources = position_sources(labels) if labels else []
        known['from_map'] = any(x.kind in (VECTORS, RASTER) for x in sources)
        known |= {'plan': plan, 'may_end_early': may_end_early}
        recipe = given or recipe_for(splits, name, kind, texture, inputs, **known)
        recipe.plan.check_used()
        recipe = recipe.following(plan)
        if may_end_early and not given:
            max_steps = recipe.plan.steps
        if may_end_early and log:
            callbacks = [*callbacks, EarlyEnd()]
        if log:
            _say(f'{_describe(recipe)}\n{splits.report}')

        segmenter = _new_segmenter(recipe, splits, start, seed)
        is_file = labels is None or isfile(labels) or sources
        segmenter.labels = None if is_file else labels
        prepare = segmenter.prepare.with_up(up if recipe.stands else None)
        train_set, val_set = (
            PreparedMeshes(part, prepare, cache, log, bool(recipe.colors) and not given)
            for part in (splits.train, splits.val)
        )
        if is_first:
            # With the digest of `out` in its identity, a resumed run can replace only
            # the file that it was allowed to overwrite.
            files = [digest_if_present(path) for path in (out, init) if path]
            meshes = train_set.contents, val_set.contents, asdict(splits.classes)
            run.claim(
                fingerprint((recipe.to_dict(), meshes, seed, files, up)), overwrite
            )
            if run.state.exists() and log:
                _say(f'Resuming from {run.state}')
            processes.start().from_first(recipe.to_dict())
        options = max_time, max_steps, seed, run.path, log, logger, callbacks
        if fit_on(processes, segmenter, train_set, val_set, *options):
            save_model(segmenter, out)
            run.clear()
            if log:
                _say(f'Saved {out}; its curves are in {run.path}')
    return segmenter


def _kind_in_memory(meshes: Any, crs: str | None, scale: float | None) -> str:
    if crs is not None or scale is not None:
        raise ValueError("'crs' and 'scale' go with a folder; scale a dataset itself")
    return kind_of([as_mesh(meshes[i]) for i in spread(len(meshes), 8)]) or 'shape'


def _as_predicted(
    splits: Splits, site: Site, model: str | Recipe | None
) -> tuple[Splits, Vertical | None]:
    """Returns a folder's meshes as prediction will give them to the model, and their
    vertical if all have the same."""
    if site.kind == 'shape':
        return in_metres(splits, site), None
    is_default = model in (None, 'surfaceformer')
    if is_default or (isinstance(model, Recipe) and model.stands and model.context):
        return in_regions(splits, site), 'z'
    verticals = {place.frame.vertical for place in site.places}
    return in_metres(splits, site), verticals.pop() if len(verticals) == 1 else None


def _check_options(
    model: Any, init: Any, kind: str | None, texture: bool, inputs: Sequence[str]
) -> None:
    is_recipe = isinstance(model, Recipe)
    check_choice(None if is_recipe else model, kind)
    if init is not None and (model or kind or inputs or not texture):
        text = ' brings its own model, kind, inputs and use of texture'
        raise ValueError(Message(Option('init'), text))
    if is_recipe and inputs:
        raise ValueError(
            "a recipe takes no 'inputs'; give it ChannelFeatures as a step"
        )


def _check_out(out: Path, run: RunFolder, may_replace: bool) -> None:
    if out.is_dir():
        raise IsADirectoryError(f'{out}: the model needs the name of a file')
    # An unfinished run was allowed to replace it; `claim` checks that it is that run.
    if out.exists() and not may_replace and not run.state.exists():
        raise FileExistsError(
            Message(f'{out}: it exists; replace it with ', Option('overwrite'))
        )


def _new_segmenter(
    recipe: Recipe, splits: Splits, start: Segmenter | None, seed: int
) -> Segmenter:
    seed_everything(seed)
    if start is None:
        segmenter = Segmenter(recipe, splits.classes)
    else:
        start.recipe = recipe
        segmenter = with_classes(start, splits.classes)
    segmenter.trained_on = sorted({*segmenter.trained_on, *splits.digests})
    return segmenter


def _describe(recipe: Recipe) -> str:
    device = current_device()
    precision = 'bf16' if uses_bfloat16(device, recipe.bfloat16) else 'float32'
    colors = 'coloured ' if 'vertex' in recipe.colors else 'textured '
    meshes = f'{colors if recipe.colors else ""}{recipe.kind}s'
    text = f'Recipe: {recipe.name} for {meshes}, on {device} in {precision}'
    for kept in recipe.keeps:
        same = 'axes' if kept == 'pose' else 'unit'
        text += f'\nThe labels depend on the {kept}, so new shapes need the same {same}'
    return f'{text}\n{recipe.plan}' if recipe.plan.values else text


def _say(text: str) -> None:
    print(text, file=sys.stderr)
