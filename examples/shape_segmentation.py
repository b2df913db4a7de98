"""Trains MeshFormer on HumanBody, COSEG or the labelled Princeton benchmark."""

import argparse
import json
import time
from pathlib import Path

import torch
import torch_geometric.transforms as T
from torch.utils.data import RandomSampler
from torch_geometric.loader import DataLoader
from tqdm import tqdm

import torch_geometric_mesh.transforms as MT
from torch_geometric_mesh.datasets import COSEG, HumanBody, LabeledPSB
from torch_geometric_mesh.nn import MeshFormer
from torch_geometric_mesh.training import Scores, autocast, masked_cross_entropy
from torch_geometric_mesh.visualization import plot_labels

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument('dataset', help='human, aliens, vases, chairs or a PSB category')
parser.add_argument('--root', default='data')
parser.add_argument('--release', choices=['meshcnn', 'original'])
parser.add_argument(
    '--split', default='test', choices=['val', 'test'], help='the split to score'
)
parser.add_argument('--steps', type=int, default=5000)
parser.add_argument('--tokens', type=int, default=192)
parser.add_argument(
    '--encoding', default='hks', choices=['hks', 'eigenvectors', 'none']
)
parser.add_argument(
    '--no-hdmsa',
    action='store_true',
    help='use global attention, not multi-scale geodesic attention',
)
parser.add_argument(
    '--parallel',
    action='store_true',
    help='attend over the geodesic ranges side by side, not in turn',
)
parser.add_argument('--seed', type=int, default=0)
parser.add_argument('--out', type=Path, default=Path('out'))
args = parser.parse_args()
start = time.monotonic()
device = torch.device('cuda' if torch.cuda.is_available() else 'cpu')

# These features are intrinsic, so they are computed once, before any augmentation.
pre_transform = T.Compose(
    [
        MT.HeatKernelSignature(),
        MT.LaplacianEigenvectors(),
        MT.GeodesicRadius(args.tokens),
    ]
)
is_coseg = args.dataset in ('aliens', 'vases', 'chairs')  # Only these stand upright.
augment = T.Compose([MT.RandomStretch(0.1), MT.RandomRotate3D(20 if is_coseg else 180)])


def load(split, transform=None):
    rest = split, transform, pre_transform
    held_out = {'val_fraction': 0.15 if args.split == 'val' else 0}
    if args.dataset == 'human':
        return HumanBody(args.root, *rest, release=args.release, **held_out)
    if is_coseg:
        return COSEG(args.root, args.dataset, *rest, release=args.release, **held_out)
    return LabeledPSB(args.root, args.dataset, *rest, **held_out)


try:
    train_dataset, scored_dataset = load('train', augment), load(args.split)
except (OSError, ValueError) as error:
    raise SystemExit(error) from None
torch.manual_seed(args.seed)
sampler = RandomSampler(train_dataset, num_samples=4 * args.steps)
train_loader = DataLoader(train_dataset, batch_size=4, sampler=sampler)

model = MeshFormer(
    train_dataset.num_classes,
    multi_scale=not args.no_hdmsa,
    encoding=None if args.encoding == 'none' else args.encoding,
    parallel=args.parallel,
).to(device)
optimizer = torch.optim.AdamW(model.parameters(), lr=1e-3, fused=True)
scheduler = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, args.steps)


def forward(data):
    with autocast(device):
        return model(data.pos, data.tokens, data.hks, data.eigenvectors)


model.train()
for data in tqdm(train_loader, 'Training', disable=None):
    data = data.to(device)
    optimizer.zero_grad()
    masked_cross_entropy(forward(data).float(), data.y).backward()
    optimizer.step()
    scheduler.step()

model.eval()
scores = Scores(scored_dataset.num_classes)
for data in scored_dataset:
    with torch.no_grad():
        pred = forward(data.to(device)).argmax(dim=1)
    scores.update(pred, data.y)
print(f'{scored_dataset}, by face count, after {time.monotonic() - start:.0f} s')
print(scores.table(scored_dataset.class_names))

stem, names = args.out / args.dataset, scored_dataset.class_names
plot_labels(
    data,
    {'Truth': data.y, 'Prediction': pred},
    f'{stem}.png',
    names,
    up='y',
    elevation=15,
)
Path(f'{stem}.json').write_text(json.dumps(scores.to_dict(names), indent=2))
print(f'\nWrote {stem}.json and {stem}.png')
