"""Times tgmesh inspect, view and split from start to exit, against trimesh scripts.

The mesh is two tiles of a real drone survey, about 100,000 faces, which trimesh writes
in each format. Its labels are three classes of slope. Both sides must give the same
result. The scripts do less than the commands: they find no vertical and no plan area.
"""

import argparse
import csv
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import trimesh
from common import TGMESH, data_path

FORMATS = {
    'binary PLY': ('a.ply', {}),
    'text PLY': ('a.ply', {'encoding': 'ascii'}),
    'OBJ': ('a.obj', {}),
    'OFF': ('a.off', {}),
    'STL': ('a.stl', {}),
    'GLB': ('a.glb', {}),
}
LOAD = """
import json, sys, pathlib, numpy as np, trimesh
path = pathlib.Path(sys.argv[1])
mesh = trimesh.load_mesh(path, process=False)
y = np.loadtxt(path.with_suffix('.txt'), int)
"""
SCRIPTS = {
    'inspect': """
mesh.merge_vertices()
sides = np.bincount(mesh.edges_unique_inverse)
print(json.dumps({
    'faces': len(mesh.faces), 'minimum': mesh.bounds[0].tolist(), 'area': mesh.area,
    'components': int(mesh.body_count), 'boundary edges': int((sides == 1).sum()),
    'non-manifold edges': int((sides > 2).sum()), 'labels': np.bincount(y).tolist(),
}))
""",
    'view': """
from trimesh.viewer.notebook import scene_to_html
mesh.visual.face_colors = np.array([[200, 0, 0], [0, 200, 0], [0, 0, 200]], 'u1')[y]
pathlib.Path('peer.html').write_text(scene_to_html(mesh.scene()))
print(len(mesh.faces))
""",
    'split': """
pathlib.Path('peer').mkdir(exist_ok=True)
with open('peer/areas.csv', 'w') as table:
    table.write('class,faces,area\\n')
    for label in np.unique(y):
        part = mesh.submesh([y == label], append=True, repair=False)
        part.export(f'peer/{label}{path.suffix}', **json.loads(sys.argv[2]))
        table.write(f'{label},{len(part.faces)},{part.area}\\n')
""",
}
OPTIONS = {
    'inspect': ['--json'],
    'view': ['--out', 'ours.html'],
    'split': ['--out', 'ours'],
}


def survey():
    """The two tiles as one mesh without a texture, and its labels."""
    tiles = (data_path('drone_site', f'Tile_1_{i}', f'Tile_1_{i}.obj') for i in (0, 1))
    parts = (trimesh.load_mesh(tile, skip_materials=True) for tile in tiles)
    corners = np.concatenate([part.triangles for part in parts]).astype(np.float32)
    pos, face = np.unique(corners.reshape(-1, 3), axis=0, return_inverse=True)
    mesh = trimesh.Trimesh(pos, face.reshape(-1, 3), process=False)
    mesh.update_faces(mesh.nondegenerate_faces())
    mesh.remove_unreferenced_vertices()
    return mesh, np.digitize(np.abs(mesh.face_normals[:, 2]), [0.3, 0.9])


def check_inspect(ours, peer, _):
    ours, peer = json.loads(ours), json.loads(peer)
    ours['labels'] = [*ours['labels']['a.txt'].values()]
    for key, value in peer.items():
        np.testing.assert_allclose(ours[key], value, rtol=1e-6, err_msg=key)


def check_view(_, peer, path):
    """The pages differ in all but what they show: each face, with its label."""
    page = path.with_name('ours.html').read_text('utf-8')
    content = json.loads(re.search(r'id="content">(.*?)</script>', page)[1])
    [mesh] = content['scene']['meshes']
    assert mesh['triangles'] == int(peer) and 'label' in mesh['values']


def check_split(_, __, path):
    tables = []
    for side in ('ours', 'peer'):
        with open(path.parent / side / 'areas.csv', encoding='utf-8-sig') as file:
            tables.append([row[:3] for row in csv.reader(file)][1:])
    np.testing.assert_allclose(*np.array(tables, float), rtol=1e-6)
    for label, *_ in tables[0]:
        files = (path.parent / s / (label + path.suffix) for s in ('ours', 'peer'))
        ours, peer = (trimesh.load_mesh(file, process=False) for file in files)
        np.testing.assert_allclose(ours.triangles, peer.triangles, atol=1e-4)


CHECKS = {'inspect': check_inspect, 'view': check_view, 'split': check_split}


def compare(command, path, export, repeats, env):
    """The median times of both sides, which take turns after a first run."""
    sides = (
        [TGMESH, command, path, *OPTIONS[command]],
        [sys.executable, '-c', LOAD + SCRIPTS[command], path, json.dumps(export)],
    )
    times, printed = ([], []), [None, None]
    for _ in range(1 + repeats):
        for i, words in enumerate(sides):
            start = time.perf_counter()
            run = subprocess.run(words, cwd=path.parent, env=env, capture_output=True)
            times[i].append(time.perf_counter() - start)
            if run.returncode:
                raise SystemExit(run.stderr.decode())
            printed[i] = run.stdout
    CHECKS[command](*printed, path)
    return [statistics.median(taken[1:]) for taken in times]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('--formats', nargs='+', choices=FORMATS, default=[*FORMATS])
    parser.add_argument('--repeats', type=int, default=3)
    args = parser.parse_args()
    mesh, y = survey()
    print(f'{len(y):,} faces. Target: a ratio of 1x or more.\n')
    print(
        '| format | command | tgmesh | trimesh script | ratio |\n' + '| --- ' * 5 + '|'
    )
    with tempfile.TemporaryDirectory() as root:
        # Both sides start from cached bytecode, as installed packages do.
        env = os.environ | {'PYTHONPYCACHEPREFIX': root, 'PYTHONDONTWRITEBYTECODE': ''}
        for form in args.formats:
            name, export = FORMATS[form]
            path = Path(root, form, name)
            path.parent.mkdir()
            mesh.export(path, **export)
            np.savetxt(path.with_suffix('.txt'), y, '%d')
            for command in SCRIPTS:
                ours, peer = compare(command, path, export, args.repeats, env)
                cells = f'{ours:.2f} s | {peer:.2f} s | {peer / ours:.1f}x'
                print(f'| {form} | {command} | {cells} |', flush=True)


if __name__ == '__main__':
    main()
