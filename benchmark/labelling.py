"""The time and peak memory of `tgmesh predict` on a folder, from start to exit.

With --shapes, it labels so many of COSEG's vases, of 1,000 faces, and prints the shapes
a second for `predict` and `evaluate`. Start-up is the time for a folder of one.
"""

import argparse
import itertools
import os
import subprocess
import tempfile
import time
from pathlib import Path

from common import TGMESH, data_path, in_new_process, tgmesh


def write_joined(data, faces, path):
    """The folder's meshes side by side in one file, repeated up to so many faces."""
    import torch

    from torch_geometric_mesh.data import MeshData
    from torch_geometric_mesh.data.join import join_meshes
    from torch_geometric_mesh.datasets.listing import list_meshes
    from torch_geometric_mesh.io import read_mesh, write_mesh

    parts = []
    for file in itertools.cycle(itertools.chain(*list_meshes(data).values())):
        mesh = read_mesh(file)
        side = mesh.pos.amax(0) - mesh.pos.amin(0)
        place = side * torch.tensor([*divmod(len(parts), 8), 0])
        texture = {key: mesh[key] for key in ('uv', 'texture_id', 'texture_paths')}
        parts.append(MeshData(pos=mesh.pos + place, face=mesh.face, **texture))
        if sum(part.num_nodes for part in parts) >= faces:
            return write_mesh(join_meshes(parts), path)


def write_vases(count, folder):
    from torch_geometric_mesh.datasets import COSEG
    from torch_geometric_mesh.io import write_mesh

    vases = COSEG(data_path(), 'vases', release='meshcnn', log=False)
    write_mesh(vases[0], folder / 'one' / '0.ply')
    for number, mesh in zip(range(count), itertools.cycle(vases)):
        write_mesh(mesh, folder / 'many' / f'{number}.ply')


def time_shapes(count, model, folder):
    in_new_process(write_vases, count, folder)
    if model is None:  # Its size and its transforms are those of a longer run.
        model = folder / 'model.pt'
        tgmesh('train', folder / 'many', '--out', model, '--max-steps', 50)
    tgmesh('predict', model, folder / 'one', '--out', folder / 'compiled')
    for command, option in {'predict': '--out', 'evaluate': '--picture'}.items():
        times = []
        for name in ('one', 'many'):
            begin = time.perf_counter()
            tgmesh(command, model, folder / name, option, folder / f'{command}-{name}')
            times.append(time.perf_counter() - begin)
        start_up, whole = times
        print(
            f'{command}: {count} shapes in {whole:.1f} s, {count / whole:.0f} a '
            f'second; without {start_up:.1f} s of start-up, '
            f'{(count - 1) / (whole - start_up):.0f} a second (target 100)',
            flush=True,
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('model', nargs='?', help='with --shapes, one may be trained')
    parser.add_argument('data', nargs='?')
    parser.add_argument('--shapes', type=int, metavar='COUNT')
    parser.add_argument(
        '--joined', type=int, metavar='FACES', help='label one large mesh'
    )
    args = parser.parse_args()
    if bool(args.shapes) == bool(args.data):
        parser.error('give either a model and data, or --shapes')
    with tempfile.TemporaryDirectory() as folder:
        if args.shapes:
            return time_shapes(args.shapes, args.model, Path(folder))
        data, out = args.data, Path(folder, 'out')
        if (
            args.joined
        ):  # Elsewhere, since a child starts with its parent's peak memory.
            data = Path(folder, 'joined.ply')
            in_new_process(write_joined, args.data, args.joined, data)
        begin = time.perf_counter()
        command = [TGMESH, 'predict', args.model, data, '--out', out]
        _, status, usage = os.wait4(subprocess.Popen(command).pid, 0)
        took = time.perf_counter() - begin
        if status:
            raise SystemExit('The prediction failed.')
        faces = sum(path.read_bytes().count(b'\n') for path in out.glob('*.txt'))
    print(
        f'{faces:,} faces: {took:.1f} s, {faces / took:,.0f} a second, '
        f'peak {usage.ru_maxrss * 1024 / 1e9:.1f} GB'
    )


if __name__ == '__main__':
    main()
