import sys
from collections.abc import Iterable
from dataclasses import asdict
from itertools import filterfalse
from pathlib import Path

import torch

from ..datasets import MeshFolder
from ..datasets.classes import ClassMap
from ..datasets.mesh_folder import list_meshes
from ..io import read_mesh
from ..io.texture import texture_exists
from ..utils.errors import Message, Option
from ..utils.files import PathLike, atomic_write
from ..utils.fingerprint import fingerprint
from .checkpoint import load_model, save_model, with_classes
from .fit import check_budget, fit
from .precision import best_device, uses_bfloat16
from .recipe import Recipe, compose
from .recipes import choose_recipe
from .segmenter import Segmenter

DEFAULT_TIME = 600.0


def train(
    data: PathLike,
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
    val_fraction: float = 0.15,
    seed: int = 0,
    overwrite: bool = False,
    cache_dir: PathLike | None = None,
    devices: int = 1,
    num_nodes: int = 1,
    log: bool = True,
) -> Segmenter:
    """Trains a model on a folder of labelled meshes, and saves the best one.

    The folder ``<out>.run`` gets the curves, the cache and the state of each epoch. If
    a run is interrupted, the same call goes on from there. ``out`` itself appears only
    when training has finished.

    Args:
        data: A folder as :class:`MeshFolder` reads it, which is not written to.
        out: The model's file.
        model: A name in :data:`RECIPES`, or a recipe. (default: ``'surfaceformer'``)
        max_time: Seconds from the first step. (default: 600 without ``max_steps``)
        max_steps: Steps.
        kind: ``'shape'`` or ``'scene'``, in place of the guess from the meshes.
        texture: Whether SurfaceFormer uses the meshes' textures, if they have any.
        init: A model to fine-tune. Its classes may be others.
        labels: See :class:`MeshFolder`, also for the next three.
        classes: Class names for the files' labels.
        ignore: Labels that count as unlabelled.
        val_fraction: The share that validates if there is no ``val/``.
        seed: Of the split, the first weights and the samples.
        overwrite: Whether to replace a finished model, or another run's state.
        cache_dir: (default: ``<out>.run/cache``)
        devices: See :func:`fit`, also for the next two.
        num_nodes: Machines.
        log: Whether to report on standard error.
    """
    from ._lightning import STATE, is_first_process

    max_time = DEFAULT_TIME if max_time is None and max_steps is None else max_time
    check_budget(max_time, max_steps)
    out = Path(out)
    folder = out.with_name(f'{out.name}.run')
    if out.is_dir():
        raise IsADirectoryError(f'{out}: the model needs the name of a file')
    if out.exists() and not overwrite:
        raise FileExistsError(
            Message(f'{out}: it exists; replace it with ', Option('overwrite'))
        )
    if init is not None and (model or kind or not texture):
        raise ValueError("'init' brings its own model, kind and use of texture")
    log = log and is_first_process()

    start = None if init is None else load_model(init)
    if start is not None:
        recipe = start.recipe
    else:
        recipe = (
            model
            if isinstance(model, Recipe)
            else _recipe_for(data, model, kind, texture)
        )
    if log:
        precision = (
            'bf16' if uses_bfloat16(best_device(), recipe.bfloat16) else 'float32'
        )
        textured = 'textured ' if recipe.options.get('texture') else ''
        _say(
            f'Recipe: {recipe.name} for {textured}{recipe.kind}s, '
            f'on {best_device()} in {precision}'
        )
    train_set = MeshFolder(
        data,
        pre_transform=compose(recipe.prepare),
        labels=labels,
        classes=classes,
        ignore=ignore,
        val_fraction=val_fraction,
        seed=seed,
        cache_dir=cache_dir or folder / 'cache',
        log=log,
    )
    val_set, table = train_set.validation(), train_set.classes
    if len(table) < 2:
        raise ValueError(
            f'{data}: all labels are {table.names[0]!r}; say where the real ones are '
            "with the option 'labels'"
        )
    if log:
        _say(f'Meshes: {len(train_set)} to train, {len(val_set)} to validate')
        _say(f'Classes: {table}')

    torch.manual_seed(seed)
    segmenter = (
        Segmenter(recipe, table) if start is None else with_classes(start, table)
    )
    files = [
        [str(path.resolve()) for path in part.paths] for part in (train_set, val_set)
    ]
    identity = fingerprint((asdict(recipe), asdict(table), files, seed, str(init)))
    if _can_resume(folder / STATE, identity, overwrite) and log:
        _say(f'Resuming from {folder / STATE}')
    options = max_time, max_steps, seed, folder, devices, num_nodes, log
    if fit(segmenter, train_set, val_set, *options):
        save_model(segmenter, out)
        for name in (STATE, 'best.pt', 'identity'):
            (folder / name).unlink(missing_ok=True)
        if log:
            _say(f'Saved {out}; its curves are in {folder}')
    return segmenter


def _say(text: str) -> None:
    print(text, file=sys.stderr)


def _recipe_for(
    data: PathLike, name: str | None, kind: str | None, texture: bool
) -> Recipe:
    found = list_meshes(data)
    paths = found.get('train') or next(iter(found.values()))
    meshes = [read_mesh(path) for path in paths[:3]]
    recipe = choose_recipe(meshes, name, kind, texture)
    for path, mesh in zip(paths, meshes if recipe.options.get('texture') else ()):
        for image in filterfalse(texture_exists, mesh.texture_paths):
            raise FileNotFoundError(
                f'{path}: its texture {image} is missing; to train on geometry alone, '
                "turn off the option 'texture'"
            )
    return recipe


def _can_resume(state: Path, identity: str, overwrite: bool) -> bool:
    """Makes sure that the state on disk, if there is any, is this run's."""
    record = state.with_name('identity')
    if record.exists() and record.read_text() == identity:
        return state.exists()
    if state.exists() and not overwrite:
        raise FileExistsError(
            f'{state}: it is an unfinished run with other data or options; repeat that '
            "run's command, or discard it with the option 'overwrite'"
        )
    state.unlink(missing_ok=True)
    with atomic_write(record) as file:
        file.write(identity.encode())
    return False
