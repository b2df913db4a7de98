import warnings
from collections.abc import Callable, Iterable
from pathlib import Path

import torch
from tqdm import tqdm

from ..data import MeshData
from ..datasets.listing import list_meshes
from ..geometry import face_areas_normals
from ..geometry.vertical import Vertical
from ..io.classes import label_counts, label_key, listed
from ..io.convert import polygon_starts, to_mesh
from ..io.discover import found_labels, no_truth
from ..io.formats import read_polygons
from ..io.labelled import mesh_digest, without_labels
from ..io.labels import on_vertices
from ..pipeline.checkpoint import as_segmenter
from ..pipeline.metrics import Scores
from ..pipeline.segmenter import Segmenter
from ..pipeline.suitability import check_scene_options
from ..utils.errors import Message, naming
from ..utils.files import PathLike
from .neighbors import Neighbors
from .report import MeshScores, Report


def evaluate(
    model: PathLike | Segmenter,
    data: PathLike,
    split: str | None = None,
    labels: str | None = None,
    log: bool = True,
    ignore: Iterable[int | str] = (),
    scale: float | None = None,
    up: Vertical | None = None,
) -> Report:
    """Scores a model on labelled meshes.

    Labels are matched to the model's classes by name, or else by id. One that the
    model has no class for counts as wrong. A warning names meshes that training saw,
    and untouched predictions, which are skipped.

    Args:
        model: A model, or its file.
        data: A mesh file, or a folder as :class:`MeshFolder` reads it.
        split: By default the first there is of ``test/``, ``val/`` and ``train/``, or
            all meshes of a flat folder.
        labels: See :func:`io.read_labelled_mesh`.
        log: Whether to show progress.
        ignore: Ids, names or classes that count as unlabelled, beside those that
            training ignored.
        scale: See :meth:`Segmenter.predict`, also for ``up``.
        up: A scene's vertical.
    """
    found = list_meshes(data, warn=True)
    split = split or next(s for s in ('test', 'val', 'train', 'all') if s in found)
    if split not in found:
        raise ValueError(f'{data}: there is no mesh in {split}/')
    check_scene_options(scale, up)
    segmenter = as_segmenter(model)
    neighbors = Neighbors(found[split], segmenter.recipe.context / (scale or 1))

    def predict(path: Path, mesh: MeshData) -> torch.Tensor:
        return segmenter.predict(mesh, scale, up, neighbors.around(path)).y

    tally = _Tally(segmenter, [*map(label_key, ignore)])
    paths = tqdm(found[split], 'Evaluating', disable=None if log else True)
    skipped = [path for path in paths if not tally.add(path, labels, predict)]
    if skipped:
        cause = no_truth(skipped[0], len(skipped) - 1)
        if not tally.meshes:
            raise ValueError(cause)
        warnings.warn(Message('skipped ', cause), stacklevel=2)
    report = tally.report(split)
    if not report.faces:
        raise ValueError(f'{data}: no face has a label')
    if unmatched := [key for key in tally.ignore if key not in tally.met]:
        warnings.warn(
            f'to be ignored, but in no mesh: {listed(unmatched)}', stacklevel=2
        )
    if seen := [Path(m.path).name for m in report.per_mesh if m.seen_in_training]:
        warnings.warn(
            f'training saw {len(seen)} of the {report.num_meshes} meshes '
            f'({listed(seen)}), so the scores are higher than new meshes will get',
            stacklevel=2,
        )
    return report


class _Tally:
    """The scores so far, over the model's classes and the further labels met."""

    def __init__(self, segmenter: Segmenter, ignore: list[str]) -> None:
        self.segmenter, self.classes, self.ignore = segmenter, segmenter.classes, ignore
        self.totals: dict[str, Scores] = {}
        self.meshes: list[MeshScores] = []
        self.met, self.unscored = set(self.classes.names), 0

    def add(self, path: Path, source: str | None, predict: Callable) -> bool:
        """Scores a mesh, unless its labels are an untouched prediction."""
        with naming(path):
            polygons = read_polygons(path)
            found = found_labels(path, polygons, source, self.classes)
            if found.is_prediction:
                return False
            self.classes, truth = self.classes.match_faces(
                polygons, found.labels, self.ignore
            )
            mesh = without_labels(to_mesh(polygons), path, polygons, found.sources)
            pred = predict(path, mesh)
        self.met |= {s for x in label_counts(found.labels).values() for s in x[:2]}
        y, on_polygons = torch.from_numpy(truth), pred[polygon_starts(mesh)]
        count = self._score('count', on_polygons, y)
        areas = face_areas_normals(mesh.pos, mesh.face)[0]
        area = self._score('area', pred, y[mesh.polygon], areas)
        if found.labels.per_vertex:
            voted = torch.from_numpy(on_vertices(polygons, on_polygons.numpy()))
            used, stored = voted >= 0, self.classes.match(found.labels, self.ignore)[1]
            self._score('vertex', voted[used], torch.from_numpy(stored)[used])
        self.unscored += int((y < 0).sum())
        seen = mesh_digest(mesh) in self.segmenter.trained_on
        scores = count.accuracy, count.mean_iou, area.accuracy, area.mean_iou
        self.meshes.append(MeshScores(str(path), int((y >= 0).sum()), *scores, seen))
        return True

    def _score(self, kind: str, *faces: torch.Tensor) -> Scores:
        rows = enumerate(zip(self.classes.names, map(str, self.classes.ids)))
        ignored = [i for i, keys in rows if set(keys) & set(self.ignore)]
        scores = Scores(len(self.classes), ignored).update(*faces)
        self.totals[kind] = scores + self.totals.get(kind, Scores(0))
        return scores

    def report(self, split: str) -> Report:
        names, totals = self.classes.names, self.totals
        vertex = totals.get('vertex')
        return Report(
            split,
            len(self.meshes),
            names,
            totals['count'],
            totals['area'],
            vertex and vertex + Scores(len(names)),
            sorted(self.meshes, key=lambda mesh: (not mesh.faces, mesh.accuracy)),
            self.unscored,
            names[len(self.segmenter.classes) :],
        )
