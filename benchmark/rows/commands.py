"""The tgmesh command from start to exit. No peer has one, so a baseline is a script
that reads the mesh with trimesh, or the same command with NoMeFormer."""

import subprocess
import sys

from common import tgmesh

from torch_geometric_mesh.io import write_mesh

INSPECT = 'm = trimesh.load(path); m.bounds, m.area, m.body_count, m.is_watertight'
VIEW = (
    'import plotly.graph_objects as go; m = trimesh.load(path, process=False);'
    "values = dict(zip('xyzijk', [*m.vertices.T, *m.faces.T]));"
    "go.Figure(go.Mesh3d(**values)).write_html(path + '.html')"
)


def rows(case):
    folder = case.folder
    path, mesh = folder / 'labelled/a.ply', case.bare.clone()
    mesh.y = case.mesh.y
    write_mesh(mesh, path)

    def script(code):
        head = 'import sys, trimesh; path = sys.argv[1];'
        command = [sys.executable, '-c', head + code, path]
        return {'trimesh script': lambda: subprocess.run(command, check=True)}

    def both(arguments):
        return (
            lambda: tgmesh(*arguments('surfaceformer')),
            {'with NoMeFormer': lambda: tgmesh(*arguments('nomeformer'))},
        )

    options = ['--kind', 'scene', '--max-steps', 50, '--val-fraction', 0, '--overwrite']
    yield 'tgmesh inspect', lambda: tgmesh('inspect', path), script(INSPECT)
    yield (
        'tgmesh view',
        lambda: tgmesh('view', path, '--out', folder / 'a.html'),
        script(VIEW),
    )
    yield (
        'tgmesh train, 50 steps',
        *both(
            lambda m: [
                'train',
                path.parent,
                '--out',
                folder / m,
                '--model',
                m,
                *options,
            ]
        ),
    )
    yield (
        'tgmesh predict',
        *both(lambda m: ['predict', folder / m, path, '--out', folder / 'out']),
    )
    yield (
        'tgmesh evaluate',
        *both(lambda m: ['evaluate', folder / m, path, '--picture', folder / 'c.png']),
    )
