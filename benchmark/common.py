"""Timing, memory and real data for the benchmarks."""

import multiprocessing
import os
import statistics
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

TGMESH = Path(sys.executable).with_name('tgmesh')


def tgmesh(*args):
    """Runs the command, and returns what it prints."""
    result = subprocess.run([TGMESH, *map(str, args)], capture_output=True, text=True)
    if result.returncode:
        raise SystemExit(result.stderr)
    return result.stdout


def data_path(*parts):
    if 'TGMESH_DATA' not in os.environ:
        raise SystemExit('Set TGMESH_DATA to the real meshes; see docs/results.md.')
    return Path(os.environ['TGMESH_DATA'], *parts)


def seconds(function, repeats=3):
    """The best time of ``function``, after one call that compiles and warms it."""
    function()
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return min(times)


def resident_gb(field='VmHWM', pid='self'):
    """A process's peak (or, with 'VmRSS', current) resident memory. Linux only."""
    lines = Path(f'/proc/{pid}/status').read_text().splitlines()
    return next(int(s.split()[1]) for s in lines if s.startswith(field)) * 1024 / 1e9


def in_new_process(function, *args):
    with ProcessPoolExecutor(1, multiprocessing.get_context('spawn')) as pool:
        return pool.submit(function, *args).result()


def spread(values, digits=1):
    """The mean and, of several values, their standard deviation."""
    if len(values) == 1:
        return f'{values[0]:.{digits}f}'
    mean, deviation = statistics.mean(values), statistics.stdev(values)
    return f'{mean:.{digits}f} ± {deviation:.{digits}f}'
