import os
import sys
import time
import warnings
from collections.abc import Iterable
from pathlib import Path

from tqdm import tqdm

from ..datasets.mesh_folder import list_meshes
from ..io import write_labels, write_mesh
from ..io.convert import to_mesh
from ..io.mesh import read_polygons
from ..pipeline.checkpoint import as_segmenter
from ..pipeline.segmenter import Segmenter
from ..utils.errors import naming, raise_together
from ..utils.files import PathLike


def predict(
    model: PathLike | Segmenter,
    meshes: PathLike | Iterable[PathLike],
    out: PathLike,
    scale: float = 1.0,
    overwrite: bool = False,
    devices: int = 1,
    num_nodes: int = 1,
    log: bool = True,
) -> list[Path]:
    """Labels mesh files, and writes ``<stem>.txt`` and ``<stem>.ply`` for each.

    The text has one label for each face of the file, in its order and in the training
    data's ids. The PLY has label, confidence and colour, in the file's coordinates. An
    input is never overwritten, and one bad file does not stop the others.

    Args:
        model: A model, or its file.
        meshes: Files, or folders of them.
        out: The folder for the results.
        scale: See :meth:`Segmenter.predict`.
        overwrite: Whether to replace files in ``out`` that are no earlier prediction.
        devices: Processes on each machine, which share the files.
        num_nodes: Machines.
        log: Whether to report on standard error.

    Returns:
        The PLY files.
    """
    given = [meshes] if isinstance(meshes, str | os.PathLike) else meshes
    paths = [p for item in given for part in list_meshes(item).values() for p in part]
    outputs = _outputs(paths, Path(out))
    jobs, fabric = list(zip(paths, outputs)), None
    if devices * num_nodes > 1:
        from .processes import gather_and_close, launch

        fabric = launch(devices, num_nodes)
        jobs = jobs[fabric.global_rank :: fabric.world_size]
    segmenter = as_segmenter(model, None if fabric is None else fabric.device)

    errors = []
    for path, output in tqdm(jobs, 'Predicting', disable=None if log else True):
        start = time.monotonic()
        try:
            if not overwrite:
                _check_replaceable(path, output)
            count = _predict_file(segmenter, path, output, scale)
        except (ValueError, OSError) as error:
            errors.append(error)
            continue
        if log:
            rate = count / (time.monotonic() - start)
            tqdm.write(f'{output}: {count:,} faces, {rate:,.0f} a second', sys.stderr)
    if fabric is not None:
        errors = gather_and_close(fabric, errors)
    raise_together(errors)
    return outputs


def _outputs(paths: list[Path], out: Path) -> list[Path]:
    owners: dict[str, Path] = {}
    inputs = {_identity(path) for path in paths}
    for path in paths:
        key = path.stem.casefold()  # Some file systems ignore case.
        if key in owners:
            raise ValueError(
                f'{owners[key]} and {path} would share {out / path.stem}.ply'
            )
        owners[key] = path
        output = out / f'{path.stem}.ply'
        if output.exists() and _identity(output) in inputs:
            raise ValueError(
                f'{output}: it is an input; choose another folder to write to'
            )
    return [out / f'{path.stem}.ply' for path in paths]


def _identity(path: Path) -> tuple[int, int]:
    stat = path.stat()
    return stat.st_dev, stat.st_ino


def _check_replaceable(path: Path, output: Path) -> None:
    """Protects a user's own labels and meshes that have an output's name."""
    existing = [file for file in (output, output.with_suffix('.txt')) if file.exists()]
    if not existing:
        return
    if output.exists() and not output.parent.samefile(path.parent):
        with output.open('rb') as file:
            if b'\nproperty float confidence\n' in file.read(1 << 22):
                return
    raise FileExistsError(
        f'{existing[-1]}: it exists, and may be your own; '
        "replace it with the option 'overwrite'"
    )


def _predict_file(segmenter: Segmenter, path: Path, output: Path, scale: float) -> int:
    with naming(path):
        mesh = to_mesh(read_polygons(path))
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter('always', UserWarning)
            y, mesh.confidence = segmenter.predict(mesh, scale)
    for warning in caught:
        warnings.warn(f'{path}: {warning.message}', warning.category, stacklevel=3)
    mesh.y, mesh.class_names = (
        segmenter.classes.decode(y),
        segmenter.classes.names_by_id,
    )
    write_mesh(mesh, output)
    labels = mesh.y[mesh.polygon.diff(prepend=mesh.polygon[:1] - 1) != 0]
    write_labels(labels, output.with_suffix('.txt'))
    return len(labels)
