"""The time and peak memory of `tgmesh predict` on a folder, from start to exit."""

import argparse
import itertools
import os
import subprocess
import tempfile
import time
from pathlib import Path

from common import TGMESH, in_new_process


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


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('model')
    parser.add_argument('data')
    parser.add_argument(
        '--joined', type=int, metavar='FACES', help='label one large mesh'
    )
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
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
