import os
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

from tqdm import tqdm

from .. import __version__
from ..data import MeshData
from ..io.formats import side_files
from ..io.texture import texture_file
from ..utils.errors import naming, raise_together
from ..utils.fingerprint import fingerprint
from .store import load_data, save_data

FORMAT_VERSION = 2


class Source(NamedTuple):
    """One raw mesh: its file, the other files that it needs, and its reader."""

    path: Path
    companions: Sequence[Path]
    read: Callable[[], MeshData]


class MeshCache:
    """Keeps each processed mesh in a file, and rebuilds it when it is out of date.

    The folder's name is a digest of the transforms, the options and the package
    version. Each file also stores the sizes and times of its raw files, materials and
    textures included. Files are written atomically, and loading one runs no code from
    it.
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

    def load(self, source: Source, mmap: bool = False) -> Any:
        """Returns the processed mesh, or ``None`` if ``pre_filter`` left it out."""
        return load_data(self._path(source), mmap)[0]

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
            stamps = load_data(self._path(source), mmap=True)[1]
        except (OSError, ValueError):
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
        with naming(source.path):
            is_kept = self.pre_filter is None or self.pre_filter(data)
            if is_kept and self.pre_transform is not None:
                data = self.pre_transform(data)
        save_data(data if is_kept else None, self._path(source), stamps)


def _stamps(files: Iterable[str | Path]) -> dict[str, list[int]]:
    """Returns each file's size and times, or an empty list if it does not exist."""
    stamps = {}
    for file in map(os.path.abspath, files):
        stat = os.stat(file) if os.path.exists(file) else None
        # Unpacking an archive restores mtime, but not ctime.
        stamps[file] = (
            [stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns] if stat else []
        )
    return stamps
