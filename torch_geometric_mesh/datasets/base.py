import os
from collections.abc import Callable, Sequence
from pathlib import Path

from torch_geometric.data import InMemoryDataset

from ..utils.files import PathLike
from .cache import MeshCache, Source

SPLITS = ('train', 'val', 'test')


def check_split(split: str) -> str:
    if split not in SPLITS:
        raise ValueError(f"'split' must be one of {SPLITS}, got {split!r}")
    return split


class MeshDataset(InMemoryDataset):
    """An in-memory dataset of labelled meshes, with a cache that renews itself.

    A subclass sets ``class_names``, and lists its raw meshes in :meth:`sources`.

    Args:
        root: The folder that holds ``raw/``. The cache goes to ``processed/`` in it.
        split: ``'train'``, ``'val'`` or ``'test'``.
        transform: A transform that is applied at every access.
        pre_transform: A transform that is applied once, and whose result is cached.
            Changing any of its options, or a raw file, rebuilds the cache.
        pre_filter: A function that returns whether to keep a mesh.
        force_reload: Whether to rebuild the cache in any case.
        num_workers: The number of threads that process meshes.
        log: Whether to show progress.
    """

    class_names: Sequence[str] = ()
    palette: Sequence[Sequence[int]] | None = None
    weighting = 'count'  # How the dataset's authors score: by face count or area.

    def __init__(
        self,
        root: PathLike,
        split: str = 'train',
        transform: Callable | None = None,
        pre_transform: Callable | None = None,
        pre_filter: Callable | None = None,
        force_reload: bool = False,
        num_workers: int = 0,
        log: bool = True,
    ) -> None:
        self.split = check_split(split)
        # Without download() and process(), PyG does no caching. Its cache would only
        # warn when it is stale, and is unpickled without restriction.
        super().__init__(
            os.fspath(root), transform, pre_transform, pre_filter, log, force_reload
        )
        sources = self.sources()
        cache = MeshCache(Path(self.processed_dir), pre_transform, pre_filter)
        cache.update(sources, force_reload, num_workers, log)
        loaded = [(source.path, cache.load(source)) for source in sources]
        kept = {path: data for path, data in loaded if data is not None}
        if not kept:
            raise ValueError(f"{root}: no mesh is left in the split '{split}'")
        self._paths = list(kept)
        self.data, self.slices = self.collate(list(kept.values()))

    def sources(self) -> list[Source]:
        """Returns the raw meshes of ``self.split``."""
        raise NotImplementedError

    @property
    def paths(self) -> list[Path]:
        """Each mesh's raw file."""
        return [self._paths[i] for i in self.indices()]

    @property
    def num_classes(self) -> int:
        return len(self.class_names)
