from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from tqdm import tqdm

from ..data import MeshData
from ..datasets.mesh_folder import list_meshes
from ..io import read_labelled_mesh
from ..pipeline.checkpoint import as_segmenter
from ..pipeline.metrics import Scores
from ..pipeline.segmenter import Segmenter
from ..utils.errors import naming
from ..utils.files import PathLike


class Report(NamedTuple):
    """The scores of one split, by face count and by area."""

    split: str
    num_meshes: int
    class_names: list[str]
    by_count: Scores
    by_area: Scores

    def to_dict(self) -> dict[str, Any]:
        return {
            'split': self.split,
            'meshes': self.num_meshes,
            'classes': self.class_names,
            'by_count': self.by_count.to_dict(self.class_names),
            'by_area': self.by_area.to_dict(self.class_names),
        }

    def plot(self, path: PathLike) -> None:
        """Saves both confusion matrices as a PNG."""
        from .charts import plot_confusion  # Prediction need not wait for matplotlib.

        panels = {
            'By face count': self.by_count.confusion,
            'By area': self.by_area.confusion,
        }
        plot_confusion(panels, self.class_names, path)

    def __str__(self) -> str:
        return (
            f'Split: {self.split}; meshes: {self.num_meshes}\n\n'
            f'By face count\n{self.by_count.table(self.class_names)}\n\n'
            f'By area\n{self.by_area.table(self.class_names)}'
        )


def evaluate(
    model: PathLike | Segmenter,
    data: PathLike,
    split: str | None = None,
    labels: str | None = None,
    log: bool = True,
) -> Report:
    """Scores a model on labelled meshes.

    Args:
        model: A model, or its file.
        data: A mesh file, or a folder as :class:`MeshFolder` reads it.
        split: By default the first there is of ``test/``, ``val/`` and ``train/``, or
            all meshes of a flat folder.
        labels: See :func:`io.read_labelled_mesh`.
        log: Whether to show progress.
    """
    segmenter = as_segmenter(model)
    found = list_meshes(data)
    split = split or next(s for s in ('test', 'val', 'train', 'all') if s in found)
    if split not in found:
        raise ValueError(f'{data}: there is no mesh in {split}/')

    def meshes(paths: list[Path]) -> Iterator[MeshData]:
        for path in tqdm(paths, 'Evaluating', disable=None if log else True):
            mesh = read_labelled_mesh(path, labels)
            with naming(path):
                mesh.y = segmenter.classes.encode(mesh)
            yield mesh

    names = segmenter.classes.names
    report = Report(
        split, len(found[split]), names, *segmenter.evaluate(meshes(found[split]))
    )
    if not report.by_count.present.any():
        raise ValueError(f'{data}: no face has a label')
    return report
