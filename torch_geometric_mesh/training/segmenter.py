import warnings
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import torch
from torch import Tensor
from torch_geometric.data import Data
from torch_geometric.utils import scatter

from ..data import MeshData, as_mesh
from ..datasets import Classes
from ..geometry import face_areas_normals
from ..utils.kernel import thread_stream
from .metrics import Scores
from .precision import autocast
from .recipe import Recipe, compose, inputs
from .tiling import cluster_tiles

_SCALE_TOLERANCE = 8
_MAX_JOBS = 16
_FACES_AT_ONCE = 2_000_000


class Prediction(NamedTuple):
    """Each triangle's class from 0, and the probability given to it: both ``[F]``."""

    y: Tensor
    confidence: Tensor


class Evaluation(NamedTuple):
    """Scores in which each face of the file counts once, or by its area."""

    count: Scores  # type: ignore[assignment]
    area: Scores


class Segmenter(torch.nn.Module):
    """A network with all that it takes to label a raw mesh.

    Args:
        recipe: The network and its transforms.
        classes: The names and ids of its classes.
        face_size: The side of a typical training face, in the data's unit.
    """

    def __init__(
        self, recipe: Recipe, classes: Classes, face_size: float = 0.0
    ) -> None:
        super().__init__()
        self.recipe, self.classes, self.face_size = recipe, classes, face_size
        self.model = recipe.build(len(classes))
        self.prepare, self.finish = compose(recipe.prepare), compose(recipe.finish)

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def forward(self, data: MeshData) -> Tensor:
        """Logits ``[F, C]`` for a sample or batch that has had all its transforms."""
        with autocast(self.device, self.recipe.bfloat16):
            return self.model(**inputs(self.model.forward, data)).float()

    def predict(self, data: Data, scale: float = 1.0) -> Prediction:
        """Labels every face of a raw mesh, which stays as it is.

        Args:
            data: The mesh.
            scale: The training data's units in one of the mesh's; shapes need none.
        """
        if not 0 < scale < torch.inf:
            raise ValueError(f"'scale' must be positive, got {scale}")
        source = as_mesh(data)
        # Labels and features that the mesh may have must not reach the model.
        mesh = MeshData(pos=source.pos * scale, face=source.face, weld=source.weld)
        for key in ('polygon', 'uv', 'texture_id', 'texture_paths'):
            if key in source and (key == 'polygon' or source.get('texture_paths')):
                mesh[key] = source[key]
        mesh = mesh.cpu()
        self._check_scale(mesh)
        if self.recipe.options.get('texture') and 'texture_paths' not in mesh:
            warnings.warn(
                'the model was trained with texture and the mesh has none, so its '
                'labels are less accurate',
                stacklevel=2,
            )
        return self.predict_prepared(self.prepare(mesh))

    def _check_scale(self, mesh: MeshData) -> None:
        if self.recipe.kind == 'scene' and self.face_size > 0:
            ratio = face_size(mesh) / self.face_size
            if not 1 / _SCALE_TOLERANCE < ratio < _SCALE_TOLERANCE:
                warnings.warn(
                    f"the mesh's faces are {ratio:.3g} times the size of those that "
                    'the model was trained on, so its labels are unreliable; if it '
                    "is in another unit, give the factor with the option 'scale'",
                    stacklevel=3,
                )

    def predict_prepared(
        self, mesh: MeshData, only: Tensor | None = None, views: int | None = None
    ) -> Prediction:
        """:meth:`predict` for a mesh that has had the recipe's ``prepare`` steps.
        Tiles without a face of the mask ``only`` are skipped, and ``views`` replaces
        the recipe's."""
        others = range(1, views or self.recipe.views)
        finishes = [self.finish, *(compose(self.recipe.finish, v) for v in others)]
        jobs = (
            (part, finish)
            for part in self._parts(mesh)
            if only is None or only[part.face_id].any()
            for finish in finishes
        )
        total = torch.zeros(mesh.num_nodes, len(self.classes))
        most = _MAX_JOBS
        if not self.recipe.tile_clusters:  # Each job then holds the whole mesh.
            most = min(most, _FACES_AT_ONCE // max(mesh.num_nodes, 1))
        was_training = self.training
        self.eval()
        for index, votes in thread_stream(lambda job: self._vote(*job), jobs, most):
            total.index_add_(0, index, votes)
        self.train(was_training)

        if (run := _polygon_runs(mesh)) is not None:  # A polygon gets one class.
            total = scatter(total, run)
        best, y = total.max(1)
        confidence = best / total.sum(1)
        return (
            Prediction(y, confidence)
            if run is None
            else Prediction(y[run], confidence[run])
        )

    def _parts(self, mesh: MeshData) -> Iterator[MeshData]:
        recipe = self.recipe
        if recipe.tile_clusters:
            yield from cluster_tiles(mesh, recipe.tile_clusters, recipe.tile_context)
        else:
            whole = as_mesh(mesh)
            whole.face_id = torch.arange(mesh.num_nodes)
            yield whole

    @torch.no_grad()
    def _vote(self, part: MeshData, finish: Callable) -> tuple[Tensor, Tensor]:
        """A part's faces, and their probabilities times how much its say counts there.

        Tiles overlap, and a tile counts less towards its rim, so that one fades into
        the next.
        """
        votes = self(finish(part).to(self.device)).cpu().T.contiguous().softmax(0)
        if self.recipe.tile_clusters:
            place = part.centroids()
            away = (place - place[part.face_core].mean(0)).square().sum(1)
            votes *= (1 + away / away.mean().clamp(min=1e-30)) ** -4
        return part.face_id, votes.T.contiguous()

    def evaluate(
        self,
        meshes: Iterable[MeshData],
        prepared: bool = False,
        views: int | None = None,
    ) -> Evaluation:
        """Scores meshes whose ``y`` holds this model's classes. If they are
        ``prepared``, see :meth:`predict_prepared`."""
        out = Evaluation(Scores(len(self.classes)), Scores(len(self.classes)))
        for mesh in meshes:
            known = mesh.y >= 0
            pred = (
                self.predict_prepared(mesh, known, views)
                if prepared
                else self.predict(mesh)
            ).y
            run = _polygon_runs(mesh)
            out.count.update(
                pred, mesh.y, None if run is None else 1 / run.bincount()[run].double()
            )
            out.area.update(pred, mesh.y, face_areas_normals(mesh.pos, mesh.face)[0])
        return out


def _polygon_runs(mesh: MeshData) -> Tensor | None:
    """Each triangle's polygon, counted from 0, or ``None`` if all are triangles."""
    if 'polygon' not in mesh or (mesh.polygon.diff() != 0).all():
        return None
    return mesh.polygon.unique_consecutive(return_inverse=True)[1]


def face_size(mesh: MeshData) -> float:
    """The root of the median face's area."""
    face = mesh.face[:, :: 1 + mesh.num_nodes // 100_000]
    return float(face_areas_normals(mesh.pos, face)[0].median().sqrt())
