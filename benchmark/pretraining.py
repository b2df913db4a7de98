"""Masked pretraining and fine-tuning, against training from scratch for as long.

A tenth of the labels is kept: of the meshes, or of Delft's clusters. Pretraining hides
the features and links of half the patches, on all training meshes, and predicts the
features of their faces. Scores are on validation data.
"""

import argparse
import math
import random
import time

import delft
import shapes
import torch
from common import spread
from torch_geometric.data import Batch

from torch_geometric_mesh.datasets import Classes
from torch_geometric_mesh.pipeline.recipe import compose
from torch_geometric_mesh.pipeline.recipes import choose_recipe
from torch_geometric_mesh.training import Muon, Segmenter, fit


def hide(level, hidden):
    """Hidden nodes get typical features, and their links only the first channel."""
    cut = hidden[level.edge_index].any(0)[:, None] & (torch.arange(8) > 0)
    return level._replace(
        x=torch.where(hidden[:, None], level.x[::16].median(0).values, level.x),
        edge_attr=level.edge_attr.masked_fill(cut, 0),
    )


def pretrain(segmenter, meshes, seconds):
    model, recipe = segmenter.model, segmenter.recipe
    augment = compose(recipe.augment)

    def draw(size):
        return Batch.from_data_list(
            [augment(m) for m in random.choices(meshes, k=size)]
        )

    batch = draw(64)
    model.fit_statistics(batch.pyramid, batch.x)
    segmenter.face_size = 1.0  # Tells fit() to keep these statistics.
    head, width = model.head, batch.pyramid[0].x.size(1)
    model.head = torch.nn.Linear(head.in_features, width)
    optimizer, start = Muon(model.parameters()), time.monotonic()
    while (done := (time.monotonic() - start) / seconds) < 1:
        for group in optimizer.param_groups:
            group['lr'] = recipe.lr * min(20 * done, (1 + math.cos(math.pi * done)) / 2)
        batch = draw(recipe.batch_size)
        faces, patches, regions = batch.pyramid
        hidden = torch.rand(len(patches.x)) < 0.5
        masked = hidden[faces.parent]
        out = model([hide(faces, masked), hide(patches, hidden), regions], batch.x)
        whole = faces.x if batch.x is None else torch.cat([faces.x, batch.x], 1)
        target = model.scalers[0](whole)[:, :width]
        optimizer.zero_grad()
        torch.nn.functional.smooth_l1_loss(out[masked], target[masked]).backward()
        optimizer.step()
    model.head = head


def run(name, seed, seconds, share):
    if name == 'delft':
        classes, *parts = delft.load('val')
        train, val = ([part] for part in parts)
    else:
        train, val = (shapes.load(name, split, 0.25) for split in ('train', 'val'))
        classes = Classes.from_mapping(dict(enumerate(train.class_names)))
    torch.manual_seed(seed)
    random.seed(seed)
    segmenter = Segmenter(choose_recipe([train[0]]), classes)
    meshes = [segmenter.prepare(mesh) for mesh in train]
    if name == 'delft':
        mesh = meshes[0].clone()
        kept = torch.randperm(mesh.num_clusters) < mesh.num_clusters / 10
        mesh.y[~kept[mesh.cluster]] = -1
        labelled = [mesh]
    else:
        labelled = random.sample(meshes, len(meshes) // 10)
    if share:
        pretrain(segmenter, meshes, share * seconds)
    fit(segmenter, labelled, max_time=(1 - share) * seconds, seed=seed, log=False)
    scores = segmenter.evaluate(val).count
    return scores.mean_f1 if name == 'delft' else scores.accuracy


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('names', nargs='*', default=['vases', 'human', 'delft'])
    parser.add_argument('--seconds', type=float, default=30)
    parser.add_argument('--seeds', type=int, default=3)
    args = parser.parse_args()
    for name in args.names:
        scratch, pretrained = (
            spread([run(name, seed, args.seconds, share) for seed in range(args.seeds)])
            for share in (0, 0.5)
        )
        print(f'{name}: from scratch {scratch}, pretrained {pretrained}', flush=True)


if __name__ == '__main__':
    main()
