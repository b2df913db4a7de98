import atexit
import html
import sys
import threading
import warnings
import webbrowser
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Self

import numpy as np

from ..geometry.vertical import Vertical
from ..io.classes import ClassMap, listed
from ..io.convert import polygon_starts
from ..io.labelled import mesh_digest
from ..pipeline import Segmenter
from ..pipeline.checkpoint import as_segmenter
from ..pipeline.recipes.choice import check_choice
from ..pipeline.suitability import check_scene_options
from ..training.result_files import result_paths
from ..training.signals import deferred_signals
from ..transforms.image_encoder import DEFAULT_ENCODER
from ..utils.errors import Message, Option
from ..utils.files import PathLike
from ..visualization.scene import Scene
from .cache import CACHE_FOLDER
from .completer import Completer
from .given import Given, read_given
from .job import Job
from .routes import PageRoutes
from .server import Server
from .session import Session


def label(
    meshes: PathLike | Iterable[PathLike],
    out: PathLike,
    model: PathLike | Segmenter | None = None,
    labels: str | None = None,
    classes: ClassMap | Iterable[str] | None = None,
    ignore: Iterable[int | str] = (),
    kind: str | None = None,
    up: Vertical | None = None,
    scale: float | None = None,
    encoder: PathLike | None = DEFAULT_ENCODER,
    texture: bool = True,
    overwrite: bool = False,
    cache_dir: PathLike | None = None,
    port: int = 0,
    browser: bool = True,
    wait: bool = True,
    log: bool = True,
) -> 'Labelling':
    """Serves a page on which to paint meshes, while a completion follows the strokes.

    Each stroke goes to ``<out>/strokes.jsonl`` at once, and the same call resumes.
    ``out`` also gets what :func:`predict` writes for each mesh, holding the strokes and
    the completions that were accepted, and -1 for other faces. :func:`train` takes that
    folder. The page is on the loopback address, behind a token.

    Args:
        meshes: Files, or folders of them. The job keeps those of earlier calls.
        out: The job's folder.
        model: A model, or its file, whose classes and predictions are the start.
        labels: Where the meshes have labels, which are the job's first strokes; see
            :func:`complete`, also for the options up to ``texture``.
        classes: Class names to begin with, or one for each label in the files.
        ignore: Labels in the files that count as unlabelled.
        kind: ``'shape'`` or ``'scene'``, in place of the guess from the meshes.
        up: A scene's vertical.
        scale: Brings a scene to the model's unit.
        encoder: The pretrained ResNet that describes coloured meshes.
        texture: Whether the completion uses textures and vertex colours.
        overwrite: Whether to replace meshes in ``out`` that the job has not written, or
            that were changed since. No stroke is ever discarded.
        cache_dir: Keeps the features. (default: ``<out>/.tgmesh-cache``)
        port: By default a free one.
        browser: Whether to open the page.
        wait: Whether to return only after the page's Finish, Ctrl-C or SIGTERM.
        log: Whether to print the page's address and the outcome on standard error.
    """
    out = Path(out).expanduser()
    if classes is not None and not isinstance(classes, Mapping):
        classes = {name: name for name in classes}
    check_choice(None, kind)
    check_scene_options(scale, up)
    segmenter = None if model is None else as_segmenter(model)
    names = {path: x.stem for path, x in result_paths(meshes, out, '.ply').items()}
    if inside := [path for path in names if path.parent.resolve() == out.resolve()]:
        cause = f'{out}: it holds {inside[0].name}; give the job its own folder with '
        raise ValueError(Message(cause, Option('out')))

    with ExitStack() as stack:
        server = stack.enter_context(Server(port))
        job = Job(out)
        stack.callback(job.close)
        sources = _sources(job, names)
        paths, known = [*sources.values()], segmenter.classes if segmenter else None
        given = read_given(paths, labels, classes, ignore, known)
        _enrol(job, sources, given)
        scene = Scene([*zip(paths, given.polygons)], up)

        options = segmenter, kind, up, scale, encoder, texture
        cache = cache_dir or out / CACHE_FOLDER
        make_completer = partial(Completer, given.inputs, cache, *options, paths=paths)
        read = dict(zip(sources, given.meshes))
        session = Session(job, read, make_completer, overwrite, up)
        routes = PageRoutes(session, scene)
        stack.enter_context(server.serving(routes.table))
        stack.callback(session.close)
        labelling = Labelling(
            server.url, session, routes.finished, stack.pop_all(), log
        )
    if browser:  # A browser in the terminal would not return.
        start = threading.Thread(
            target=webbrowser.open, args=[server.one_time_url()], daemon=True
        )
        start.start()
    if log:
        print(f'Paint at {server.url}', file=sys.stderr, flush=True)
    if wait:
        labelling.wait()
    return labelling


class Labelling:
    """A page that :func:`label` serves at ``url``. Leaving a ``with`` block closes it,
    and a notebook shows a link to it."""

    def __init__(
        self,
        url: str,
        session: Session,
        finished: threading.Event,
        stack: ExitStack,
        log: bool,
    ) -> None:
        self.url, self._session, self._finished = url, session, finished
        self._stack, self._log = stack, log
        atexit.register(self.close)

    def wait(self) -> None:
        """Serves until the page's Finish, Ctrl-C or SIGTERM, and then closes."""
        with self, deferred_signals() as signals:
            while not (signals or self._finished.wait(0.2)):
                pass

    def close(self) -> None:
        """Stops serving, once the meshes in the job's folder have the last stroke."""
        atexit.unregister(self.close)
        self._finished.set()
        self._stack.close()
        if self._log:
            self._log = False
            print(_outcome(self._session), file=sys.stderr)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def _repr_html_(self) -> str:
        folder = html.escape(str(self._session.job.folder))
        return (
            f'<a href="{self.url}" target="_blank" rel="noreferrer">Paint {folder}</a>'
        )


def _sources(job: Job, names: Mapping[Path, str]) -> dict[str, Path]:
    """The files of the job's meshes and of new ones, by their names in the job."""
    earlier = {mesh.path: name for name, mesh in job.meshes.items()}
    sources = {name: mesh.path for name, mesh in job.meshes.items()}
    sources |= {earlier.get(path.resolve(), name): path for path, name in names.items()}
    if lost := [path for path in sources.values() if not path.is_file()]:
        text = f'left out meshes of the job that are not found: {listed(lost)}'
        warnings.warn(text, stacklevel=3)
    return {name: path for name, path in sources.items() if path not in lost}


def _enrol(job: Job, sources: Mapping[str, Path], given: Given) -> None:
    """Checks that the job's meshes are as they were, and adds the new ones with their
    labels."""
    new = {}
    for (name, path), mesh, y in zip(sources.items(), given.meshes, given.y):
        digest, y = mesh_digest(mesh), y[polygon_starts(mesh)]
        if (old := job.meshes.get(name)) and (old.digest, len(old.own)) != (
            digest,
            len(y),
        ):
            cause = (
                f'{path}: it is not the mesh that was painted as {name} in '
                f'{job.folder}; bring that one back, or start another job with '
            )
            raise ValueError(Message(cause, Option('out')))
        new[name] = digest, y
    used = {
        i
        for name, (_, y) in new.items()
        if name not in job.meshes
        for i in np.unique(y[y >= 0])
    }
    job.adopt(given.classes, [given.classes.names[i] for i in used])
    ids = {x.name: x.id for x in job.classes}
    table = np.array([*(ids.get(name, -1) for name in given.classes.names), -1])
    for name, (digest, y) in new.items():
        job.register(name, sources[name], digest, table[y])


def _outcome(session: Session) -> str:
    meshes = [session.mesh(i) for i in range(len(session.names))]
    accepted = sum(mesh.accepted is not None for mesh in meshes)
    painted = sum(x.accepted is None and bool((x.own >= 0).any()) for x in meshes)
    return (
        f'{session.job.folder} has the accepted labels of {accepted} of {len(meshes)} '
        f'meshes, and only the strokes of {painted}; the same command goes on'
    )
