"""Trains a model on Hessigheim 3D, or on a synthetic town in its layout."""

import argparse
from pathlib import Path

import torch
import torch_geometric.transforms as T
from torch.utils.data import RandomSampler
from torch_geometric.data import Batch
from torch_geometric.loader import DataLoader
from tqdm import tqdm

import torch_geometric_mesh.transforms as MT
from torch_geometric_mesh.datasets import Hessigheim3D, SyntheticTown
from torch_geometric_mesh.io import write_mesh
from torch_geometric_mesh.nn import NoMeFormer, SurfaceFormer
from torch_geometric_mesh.training import (
    Muon,
    Scores,
    autocast,
    cluster_tiles,
    masked_cross_entropy,
)
from torch_geometric_mesh.visualization import plot_labels

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument('--root', help='the real H3D; without it, the synthetic town')
models = ('surfaceformer', *NoMeFormer.VARIANTS)
parser.add_argument('--model', default=models[0], choices=models)
parser.add_argument(
    '--paper', action='store_true', help="NoMeFormer's published recipe"
)
parser.add_argument('--steps', type=int, help='default: 1000, or 50000 with --paper')
parser.add_argument('--seed', type=int, default=0)
parser.add_argument('--out', type=Path, default=Path('out'))
args = parser.parse_args()
is_nomeformer = args.model in NoMeFormer.VARIANTS
if args.paper and not is_nomeformer:
    parser.error('--paper needs a variant of NoMeFormer, such as --model LG4')
steps = args.steps or (50_000 if args.paper else 1000)
torch.manual_seed(args.seed)
device = torch.device('cuda' if torch.cuda.is_available() else 'cpu')

# Clusters, heights and texture are computed once. Geometry follows the augmentation.
augment = [MT.RandomRotate3D((0, 0, 180)), MT.RandomMirror()]
if args.paper:
    augment = [MT.RandomRotate3D(45), T.RandomScale((0.5, 2)), MT.GaussianJitter(0.01)]
if is_nomeformer:
    once, features = [MT.TextureStats()], MT.FaceGeomFeatures()
    transform = T.Compose([MT.RandomClusterCrop(50), *augment, features])
else:
    once = [MT.LocalHeights((0.25, 1, 4, 16)), MT.TextureSamples()]  # In metres.
    features = MT.ScenePyramid()
    augment += [MT.RandomStretch(0.2), MT.TextureJitter(drop=0)]
    transform = T.Compose([MT.RandomCrop(4096), *augment, MT.ScenePyramid(seed=None)])
pre_transform = T.Compose([MT.KMeansClusters(300), *once])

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

samples = Batch.from_data_list(
    [train_dataset[i % len(train_dataset)] for i in range(50)]
)
if is_nomeformer:
    sizes = {} if args.paper else {'channels': 64, 'num_layers': 2}
    model = NoMeFormer(train_dataset.num_classes, args.model, **sizes)
    model.fit_statistics(samples.x, samples.tex)
else:
    model = SurfaceFormer(train_dataset.num_classes, features.channels, 8, texture=4)
    model.fit_statistics(samples.pyramid, samples.x)
model = model.to(device)

if args.paper:
    optimizer = torch.optim.Adam(model.parameters(), lr=1e-4)
    scheduler = torch.optim.lr_scheduler.StepLR(optimizer, 1000, gamma=0.9)
else:
    optimizer = (torch.optim.AdamW if is_nomeformer else Muon)(model.parameters())
    scheduler = torch.optim.lr_scheduler.OneCycleLR(optimizer, 2e-3, steps)


def forward(data):
    with autocast(device, wide=args.paper):
        if is_nomeformer:
            return model(data.x, data.cluster, data.batch, data.tex).float()
        return model(data.pyramid, data.x, data.texels).float()


def train():
    model.train()
    progress = tqdm(train_loader, f'Training {args.model}', mininterval=2)
    for data in progress:
        data = data.to(device)
        loss = masked_cross_entropy(forward(data), data.y)  # Skips unlabelled faces.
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
        out = forward(features(tile).to(device))
        pred[tile.face_id] = out.argmax(dim=1).cpu()
    return pred


train()

scores = Scores(val_dataset.num_classes)
for mesh in tqdm(val_dataset, 'Evaluating'):
    pred = predict(mesh)
    scores.update(pred, mesh.y)
print(f'\n{args.model} on the validation tiles of the {name}, by face count')
print(scores.table(val_dataset.class_names))

stem = args.out / name.lower().replace(' ', '_')
panels = {f'Truth ({name})': mesh.y, f'Prediction ({args.model})': pred}
plot_labels(mesh, panels, f'{stem}.png', val_dataset.class_names, val_dataset.palette)
mesh.y = pred
write_mesh(mesh, f'{stem}.ply', palette=val_dataset.palette)
print(f'\nWrote {stem}.ply and {stem}.png')
