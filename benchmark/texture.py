"""Learned texture: on synthetic classes of equal mean and deviation, and the town."""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import torch
from common import spread
from PIL import Image
from torch_geometric.nn import MLP

import torch_geometric_mesh.transforms as MT
from torch_geometric_mesh.data import MeshData
from torch_geometric_mesh.datasets import Classes, SyntheticTown
from torch_geometric_mesh.nn import TextureEncoder
from torch_geometric_mesh.pipeline.recipes import choose_recipe
from torch_geometric_mesh.training import Segmenter, fit
from torch_geometric_mesh.transforms.image_encoder import DEFAULT_ENCODER

CELL, CELLS = 16, 64


def patterned(path, rng):
    """Faces that each show a ramp, stripes or noise, in any direction. Inside its
    triangle, each has the same pixel values in another order."""
    row, column = np.indices((CELL, CELL)).reshape(2, -1)
    inside = column < row
    y = rng.integers(3, size=CELLS**2)
    angle, phase = rng.uniform(0, 2 * np.pi, (2, len(y), 1))
    along = np.cos(angle) * row[inside] + np.sin(angle) * column[inside]
    fields = np.stack([along, np.sin(along * 0.8 + phase), rng.random(along.shape)])
    rank = fields[y, np.arange(len(y))].argsort(1).argsort(1) / inside.sum()
    cells = np.zeros((len(y), CELL * CELL, 3), np.uint8)
    cells[:, inside] = rng.uniform(30, 130, (len(y), 1, 3)) + 120 * rank[..., None]
    image = cells.reshape(CELLS, CELLS, CELL, CELL, 3).swapaxes(1, 2)
    Image.fromarray(image.reshape(CELLS * CELL, -1, 3)).save(path)

    corners = np.array([[0.02, 0.01], [0.02, 0.99], [1.0, 0.99]]) + [-0.01, 0.005]
    place = np.stack(np.divmod(np.arange(len(y)), CELLS)[::-1], 1)[:, None]
    uv = (
        place
        + rng.permuted(np.tile(corners, (len(y), 1, 1)).view(complex), axis=1).view(
            float
        )
    ) / CELLS
    return MeshData(
        pos=torch.rand(3 * len(y), 3),
        face=torch.arange(3 * len(y)).view(-1, 3).T,
        uv=torch.from_numpy(uv * [1, -1] + [0, 1]).float(),
        texture_paths=[str(path)],
        y=torch.from_numpy(y),
    )


def patterns(folder, seed):
    rng = np.random.default_rng(seed)
    torch.manual_seed(seed)
    train, test = (
        MT.TextureSamples()(MT.TextureStats()(patterned(folder / f'{name}.png', rng)))
        for name in ('train', 'test')
    )
    models = {
        'tex': MLP([6, 64, 64, 3]),
        'texels': torch.nn.Sequential(TextureEncoder(32), torch.nn.Linear(32, 3)),
    }
    for key, model in models.items():
        optimizer = torch.optim.Adam(model.parameters(), 1e-2)
        for index in torch.randint(train.num_nodes, (1000, 256)):
            optimizer.zero_grad()
            logits = model(train[key][index])
            torch.nn.functional.cross_entropy(logits, train.y[index]).backward()
            optimizer.step()
        yield 100 * (model.eval()(test[key]).argmax(1) == test.y).float().mean().item()


def town(folder, seed, steps, name, texture):
    train, val = (SyntheticTown(folder, split, log=False) for split in ('train', 'val'))
    torch.manual_seed(seed)
    recipe = choose_recipe(
        list(train), name, texture=texture, max_steps=steps, encoder=DEFAULT_ENCODER
    )
    model = Segmenter(recipe, Classes.from_mapping(dict(enumerate(train.class_names))))
    fit(model, list(map(model.prepare, train)), max_steps=steps, seed=seed, log=False)
    return model.evaluate(val).count.mean_f1


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('parts', nargs='*', default=['patterns', 'town'])
    parser.add_argument('--steps', type=int, default=1000)
    parser.add_argument('--seeds', type=int, default=3)
    args = parser.parse_args()
    seeds = range(args.seeds)
    with tempfile.TemporaryDirectory() as folder:
        if 'patterns' in args.parts:
            stats, samples = zip(*(patterns(Path(folder), seed) for seed in seeds))
            print(f'patterns: accuracy {spread(stats)} from TextureStats', end=', ')
            print(f'{spread(samples)} from TextureSamples', flush=True)
        runs = [
            ('nomeformer', False),
            ('surfaceformer', False),
            ('surfaceformer', True),
        ]
        for name, texture in runs if 'town' in args.parts else ():
            f1 = [town(folder, seed, args.steps, name, texture) for seed in seeds]
            print(f'town, {name}, texture {texture}: mean F1 {spread(f1)}', flush=True)


if __name__ == '__main__':
    main()
