"""Times every reader, writer, transform, layer, dataset and command beside its peers.

A cell is our time, the fastest peer's time over ours, and the memory that our call
adds at its peak. 'Growth' is our time and memory at 1M synthetic faces over those at
100k. It needs the extras 'test' and 'benchmark', and Linux.
"""

import argparse
import ctypes
import importlib
import re
import tempfile
import time
import warnings
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import torch
import trimesh
from common import data_path, in_new_process, resident_gb
from matplotlib.figure import Figure
from PIL import Image

from torch_geometric_mesh.data import MeshData
from torch_geometric_mesh.datasets import SyntheticTown
from torch_geometric_mesh.geometry import used_vertices
from torch_geometric_mesh.io import read_mesh

GROUPS = ('files', 'transforms', 'layers', 'commands')
MESHES = {
    'real 1k': ('coseg_chairs/test/0014.obj', 0),
    'real 100k': ('loader_samples/common3d/spot.obj', 2),
    'synthetic 100k': 100_000,
    'synthetic 1M': 1_000_000,
}


def load(name, folder):
    """The mesh with labels and texture, its bare welded surface, and that as arrays."""
    if name.startswith('real'):
        path, subdivisions = MESHES[name]
        mesh = read_mesh(data_path(path))
        pos, face = mesh.file_pos.numpy(), mesh.face.T.numpy()
        for _ in range(subdivisions):
            pos, face = trimesh.remesh.subdivide(pos, face)
        mesh = MeshData.from_coordinates(pos, face.T)
        # These files have no labels or images, so they get made-up ones.
        flat = mesh.pos[:, :2] - mesh.pos[:, :2].amin(0)
        mesh.uv = (flat / flat.max())[mesh.face.T]
        mesh.y, mesh.texture_id = (mesh.uv[:, 0, 0] * 4).long(), 0 * mesh.face[0]
        mesh.texture_paths = [str(folder / 'noise.jpg')]
        Image.effect_noise((512, 512), 30).convert('RGB').save(mesh.texture_paths[0])
    else:
        options = {'num_tiles': (1, 0, 0), 'faces_per_tile': MESHES[name], 'seed': 7}
        mesh = SyntheticTown(folder, log=False, **options)[0]
    vertex, face = used_vertices(mesh.welded_face)
    pos = mesh.pos[vertex].double().numpy()
    bare = MeshData.from_coordinates(pos, face)
    arrays = pos, np.ascontiguousarray(face.T)
    return SimpleNamespace(folder=folder, mesh=mesh, bare=bare, arrays=arrays)


def best_time(function):
    """The best of as many calls as fit in a third of a second, after a first one
    unless that took over two seconds."""
    times = []
    while sum(times[1:]) < 0.3 and sum(times) < 2 and len(times) < 200:
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return min(times)


def measure(name, group, only):
    warnings.simplefilter('ignore')
    torch.manual_seed(0)
    rows, out = importlib.import_module(f'rows.{group}').rows, {}
    with tempfile.TemporaryDirectory() as folder:
        for row, ours, peers in rows(load(name, Path(folder))):
            if re.search(only, row):
                ctypes.CDLL(None).malloc_trim(0)
                Path('/proc/self/clear_refs').write_text('5')  # Resets the peak.
                before = resident_gb('VmRSS')
                seconds = best_time(ours)
                peak = resident_gb() - before
                times = {peer: best_time(function) for peer, function in peers.items()}
                peer = min(times, key=times.get)
                out[row] = seconds, times[peer] / seconds, peak, peer
    return out


def line(row, cells):
    texts, shows_memory = [], not row.startswith('tgmesh')  # Those are other processes.
    for seconds, ratio, peak, _ in cells.values():
        speed = f'{ratio:.1f}x' if ratio >= 2 else f'**{ratio:.1f}x**'
        took = f'{seconds:.1f} s' if seconds >= 1 else f'{1e3 * seconds:.3g} ms'
        memory = f', {1e3 * peak:.0f} MB' * shows_memory
        texts.append(f'{took}, {speed}{memory}')
    growth = ''
    if {'synthetic 100k', 'synthetic 1M'} <= set(cells):
        small, large = cells['synthetic 100k'], cells['synthetic 1M']
        growth = f'{large[0] / small[0]:.0f}x'
        growth += (
            f', {large[2] / small[2]:.0f}x' if shows_memory and small[2] > 0.004 else ''
        )
    peers = ', '.join(dict.fromkeys(cell[3] for cell in cells.values()))
    return f'| {row} | {peers} | {" | ".join(texts)} | {growth} |'


def draw(table, path):
    figure = Figure((8, 1 + 0.17 * len(table)), layout='constrained')
    axes = figure.subplots()
    for name, marker in zip(next(iter(table.values())), 'os^D'):
        ratios = [cells[name][1] for cells in table.values()]
        axes.plot(ratios, range(len(table)), marker, markersize=4, label=name)
    axes.axvline(1, color='grey')
    axes.axvline(2, color='grey', linestyle=':')
    axes.set_yticks(range(len(table)), list(table), fontsize=8)
    axes.set(
        xscale='log', ylim=(len(table), -1), xlabel="fastest peer's time over ours"
    )
    axes.xaxis.set_major_formatter('{x:g}x')
    axes.grid(axis='y', alpha=0.25)
    figure.legend(loc='outside upper center', ncols=4, frameon=False)
    figure.savefig(path, dpi=90)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('groups', nargs='*', default=GROUPS)
    parser.add_argument('--meshes', nargs='+', default=list(MESHES), choices=MESHES)
    parser.add_argument('--only', default='', help='a pattern for the rows')
    parser.add_argument('--chart', help="such as the README's, docs/speed.png")
    args = parser.parse_args()
    print(f'| row | fastest peer | {" | ".join(args.meshes)} | growth |')
    print('| --- ' * (len(args.meshes) + 3) + '|')
    table = {}
    for group in args.groups:
        found = {m: in_new_process(measure, m, group, args.only) for m in args.meshes}
        for row in found[args.meshes[0]]:
            table[row] = {name: rows[row] for name, rows in found.items()}
            print(line(row, table[row]), flush=True)
    if args.chart:
        draw(table, args.chart)


if __name__ == '__main__':
    main()
