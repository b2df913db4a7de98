"""Trains NoMeFormer on Hessigheim 3D, or on a synthetic town in its layout."""

import argparse
from pathlib import Path

import torch
import torch_geometric.transforms as T
from torch.utils.data import RandomSampler
from torch_geometric.loader import DataLoader
from tqdm import tqdm

import torch_geometric_mesh.transforms as MT
from torch_geometric_mesh.datasets import Hessigheim3D, SyntheticTown
from torch_geometric_mesh.io import write_mesh
from torch_geometric_mesh.nn import NoMeFormer
from torch_geometric_mesh.training import (
    Scores,
    autocast,
    cluster_tiles,
    masked_cross_entropy,
)
from torch_geometric_mesh.visualization import plot_labels

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument('--root', help='the real H3D; without it, the synthetic town')
parser.add_argument('--variant', default='LG4', choices=NoMeFormer.VARIANTS)
parser.add_argument('--paper', action='store_true', help='the published recipe')
parser.add_argument('--steps', type=int, help='default: 1000, or 50000 with --paper')
parser.add_argument('--seed', type=int, default=0)
parser.add_argument('--out', type=Path, default=Path('out'))
args = parser.parse_args()
steps = args.steps or (50_000 if args.paper else 1000)
torch.manual_seed(args.seed)
device = torch.device('cuda' if torch.cuda.is_available() else 'cpu')

# Clusters and texture are computed once. Geometry follows the augmentation.
pre_transform = T.Compose([MT.KMeansClusters(300), MT.TextureStats()])
if args.paper:
    augment = [MT.RandomRotate3D(45), T.RandomScale((0.5, 2)), MT.GaussianJitter(0.01)]
else:
    augment = [MT.RandomRotate3D((0, 0, 180)), MT.RandomMirror()]
features = MT.FaceGeomFeatures()
transform = T.Compose([MT.RandomClusterCrop(50), *augment, features])

if args.root:
    name, Dataset, root = 'Hessigheim 3D', Hessigheim3D, args.root
else:
    name, Dataset, root = 'synthetic town', SyntheticTown, 'data'
try:
    train_dataset = Dataset(root, 'train', transform, pre_transform)
    val_dataset = Dataset(root, 'val', None, pre_transform)
except FileNotFoundError as error:
    raise SystemExit(error) from None
sampler = RandomSampler(train_dataset, num_samples=steps)
train_loader = DataLoader(train_dataset, batch_size=1, sampler=sampler)

sizes = {} if args.paper else {'channels': 64, 'num_layers': 2}
model = NoMeFormer(train_dataset.num_classes, args.variant, **sizes)
samples = [train_dataset[i % len(train_dataset)] for i in range(50)]
model.fit_statistics(*(torch.cat([s[key] for s in samples]) for key in ('x', 'tex')))
model = model.to(device)

if args.paper:
    optimizer = torch.optim.Adam(model.parameters(), lr=1e-4)
    scheduler = torch.optim.lr_scheduler.StepLR(optimizer, 1000, gamma=0.9)
else:
    optimizer = torch.optim.AdamW(model.parameters())
    scheduler = torch.optim.lr_scheduler.OneCycleLR(optimizer, 2e-3, steps)


def train():
    model.train()
    progress = tqdm(train_loader, f'Training {args.variant}', mininterval=2)
    for data in progress:
        data = data.to(device)
        with autocast(device, wide=args.paper):
            out = model(data.x, data.cluster, data.batch, data.tex)
        loss = masked_cross_entropy(out.float(), data.y)  # Skips unlabelled faces.
        optimizer.zero_grad()
        loss.backward()
        if not args.paper:
            torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        scheduler.step()
        progress.set_postfix(loss=f'{loss.item():.3f}', refresh=False)


@torch.no_grad()
def predict(mesh):
    model.eval()
    pred = torch.empty(mesh.num_nodes, dtype=torch.long)
    for tile in cluster_tiles(mesh, 50):  # Every face is in exactly one.
        data = features(tile).to(device)
        with autocast(device, wide=args.paper):
            out = model(data.x, data.cluster, tex=data.tex)
        pred[tile.face_id] = out.argmax(dim=1).cpu()
    return pred


train()

scores = Scores(val_dataset.num_classes)
for mesh in tqdm(val_dataset, 'Evaluating'):
    pred = predict(mesh)
    scores.update(pred, mesh.y)
print(f'\n{args.variant} on the validation tiles of the {name}, by face count')
print(scores.table(val_dataset.class_names))

stem = args.out / name.lower().replace(' ', '_')
panels = {f'Truth ({name})': mesh.y, f'Prediction ({args.variant})': pred}
plot_labels(mesh, panels, f'{stem}.png', val_dataset.class_names, val_dataset.palette)
mesh.y = pred
write_mesh(mesh, f'{stem}.ply', palette=val_dataset.palette)
print(f'\nWrote {stem}.ply and {stem}.png')
