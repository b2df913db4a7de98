import os
import pickle
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch_geometric.data import Data
from tqdm import tqdm

from .. import __version__
from ..data import MeshData
from ..io.formats import side_files
from ..io.texture import texture_file
from ..utils.errors import naming, raise_together
from ..utils.files import atomic_write
from ..utils.fingerprint import fingerprint

FORMAT_VERSION = 1


class Source(NamedTuple):
    """One raw mesh: its file, the other files that it needs, and its reader."""

    path: Path
    companions: Sequence[Path]
    read: Callable[[], MeshData]


class MeshCache:
    """One file for each processed mesh, made again whenever it is out of date.

    A file's name stands for the transforms, the options and the package version.
    Inside are the sizes and times of the raw files, materials and textures included.
    Files appear whole or not at all, and reading one runs no code from it.
    """

    def __init__(
        self,
        folder: Path,
        pre_transform: Callable | None = None,
        pre_filter: Callable | None = None,
        options: Any = None,
    ) -> None:
        key = (FORMAT_VERSION, __version__, pre_transform, pre_filter, options)
        self.folder = folder / fingerprint(key)
        self.pre_transform = pre_transform
        self.pre_filter = pre_filter

    def _path(self, source: Source) -> Path:
        files = [os.path.abspath(file) for file in (source.path, *source.companions)]
        return self.folder / f'{source.path.stem[:80]}-{fingerprint(files)}.pt'

    def _read(self, source: Source, mmap: bool = False) -> dict[str, Any]:
        return torch.load(self._path(source), weights_only=True, mmap=mmap)

    def load(self, source: Source, mmap: bool = False) -> Any:
        """The processed mesh, or ``None`` if ``pre_filter`` has left it out."""
        entry = self._read(source, mmap)
        if entry['data'] is None:
            return None
        return (MeshData if entry['mesh'] else Data).from_dict(entry['data'])

    def update(
        self,
        sources: Sequence[Source],
        force: bool = False,
        num_workers: int = 0,
        log: bool = True,
    ) -> None:
        """Processes what is out of date. One bad file does not stop the others."""
        stale = [source for source in sources if force or not self._is_current(source)]
        with ThreadPoolExecutor(max(num_workers, 1)) as pool:
            results = (pool.map if num_workers else map)(self._try_build, stale)
            quiet = None if log and stale else True
            errors = [
                e for e in tqdm(results, 'Processing', len(stale), disable=quiet) if e
            ]
        raise_together(errors)

    def _is_current(self, source: Source) -> bool:
        try:
            stamps = self._read(source, mmap=True)['stamps']
        except (OSError, RuntimeError, KeyError, pickle.UnpicklingError):
            return False
        return stamps == _stamps(stamps)

    def _try_build(self, source: Source) -> Exception | None:
        try:
            self._build(source)
        except (ValueError, OSError) as error:
            return error
        return None

    def _build(self, source: Source) -> None:
        stamps = _stamps([source.path, *source.companions])
        data = source.read()
        stamps |= _stamps(map(texture_file, data.get('texture_paths', [])))
        stamps |= _stamps(mtl for file in stamps for mtl in side_files(Path(file)))
        entry: dict[str, Any] = {'stamps': stamps, 'data': None}
        with naming(source.path):
            if self.pre_filter is None or self.pre_filter(data):
                data = data if self.pre_transform is None else self.pre_transform(data)
                entry |= {'data': data.to_dict(), 'mesh': isinstance(data, MeshData)}
        with atomic_write(self._path(source)) as file:
            torch.save(entry, file)


def _stamps(files: Iterable[str | Path]) -> dict[str, list[int]]:
    stamps = {}
    for file in map(os.path.abspath, files):
        stat = os.stat(file) if os.path.exists(file) else None
        # Unpacking an archive restores mtime, but not ctime.
        stamps[file] = (
            [stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns] if stat else []
        )
    return stamps
