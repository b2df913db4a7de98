"""Trains a model on Hessigheim 3D, or on a synthetic town in its layout.

Run it again to resume after an interruption, or to score the saved model.
"""

import argparse
from pathlib import Path

import torch_geometric.transforms as T

import torch_geometric_mesh.transforms as MT
from torch_geometric_mesh import training
from torch_geometric_mesh.datasets import Hessigheim3D, SyntheticTown
from torch_geometric_mesh.io import write_mesh
from torch_geometric_mesh.nn import NoMeFormer
from torch_geometric_mesh.pipeline import ClusterTiles
from torch_geometric_mesh.visualization import plot_labels

# Mean F1 and accuracy on H3D's validation tiles, by face count, from Heidarianbaei et
# al., "NoMeFormer: Non-Manifold Mesh Transformer".
PUBLISHED = {
    'random forest': (31.1, 39.3),
    'L1': (45.9, 52.0),
    'L2': (49.2, 53.1),
    'L3': (42.7, 48.9),
    'L4': (46.8, 50.6),
    'LG1': (50.3, 53.9),
    'LG2': (58.9, 61.1),
    'LG3': (49.5, 53.7),
    'LG4': (52.4, 56.8),
}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument('--root', help='the real H3D; without it, the synthetic town')
models = ('surfaceformer', *NoMeFormer.VARIANTS)
parser.add_argument('--model', default=models[0], choices=models)
parser.add_argument(
    '--paper', action='store_true', help="NoMeFormer's published recipe"
)
parser.add_argument(
    '--steps', type=int, help='default: 500; 20000 with --root; 50000 with --paper'
)
parser.add_argument(
    '--encoder',
    default='timm/resnet18.a1_in1k',
    help='a ResNet on the model hub or in a folder, or none',
)
parser.add_argument('--seed', type=int, default=0)
parser.add_argument('--out', type=Path, default=Path('out'))
args = parser.parse_args()
if args.paper and args.model not in NoMeFormer.VARIANTS:
    parser.error('--paper needs a variant of NoMeFormer, such as --model LG4')
steps = args.steps or (50_000 if args.paper else 20_000 if args.root else 500)

recipe = None  # The default model, which is sized to the data.
if args.model in NoMeFormer.VARIANTS:
    sizes, optimization = {'channels': 64, 'num_layers': 2}, {'lr': 2e-3}
    augment = [MT.RandomRotate3D((0, 0, 180)), MT.RandomMirror()]
    if args.paper:
        sizes, optimization = {}, {'lr': 1e-4, 'lr_decay': 0.9, 'weight_decay': 0}
        augment = [
            MT.RandomRotate3D(45),
            T.RandomScale((0.5, 2)),
            MT.GaussianJitter(0.01),
        ]
    recipe = training.Recipe(
        args.model,
        'scene',
        NoMeFormer,
        {'variant': args.model, **sizes},
        # Clusters and texture are computed once. Geometric features are computed after
        # the augmentation.
        prepare=[MT.KMeansClusters(300), MT.TextureStats()],
        augment=[MT.RandomClusterCrop(50), *augment, MT.FaceGeomFeatures()],
        finish=[MT.FaceGeomFeatures()],
        tiling=ClusterTiles(50, block_faces=1_000_000),
        bfloat16=args.paper,
        **optimization,
    )

if args.root:
    name, Dataset, root = 'Hessigheim 3D', Hessigheim3D, args.root
else:
    name, Dataset, root = 'synthetic town', SyntheticTown, 'data'
stem = args.out / name.lower().replace(' ', '_')
path = Path(f'{stem}_{args.model}{"_paper" * args.paper}_{steps}_{args.seed}.pt')
try:
    train_dataset, val_dataset = Dataset(root, 'train'), Dataset(root, 'val')
    if not path.exists():
        # The validation tiles are what is scored, so they must not choose the weights.
        options = {'max_steps': steps, 'seed': args.seed, 'encoder': args.encoder}
        training.train(train_dataset, path, recipe, val=[], **options)
except (FileNotFoundError, ValueError) as error:
    raise SystemExit(error) from None
model = training.load_model(path)

scores = training.Scores(val_dataset.num_classes)
for mesh in val_dataset:
    pred = model.classes.decode(model.predict(mesh).y)
    scores.update(pred, mesh.y)
print(f'\n{args.model} on the validation tiles of the {name}, by face count')
print(scores.table(val_dataset.class_names))
if args.root:
    print(f'\n{"":24}mean F1  accuracy')
    rows = {f'published, {key}': value for key, value in PUBLISHED.items()}
    rows['this run'] = scores.mean_f1, scores.accuracy
    for key, (f1, accuracy) in rows.items():
        print(f'{key:24}{f1:7.1f}{accuracy:10.1f}')

panels = {f'Truth ({name})': mesh.y, f'Prediction ({args.model})': pred}
plot_labels(mesh, panels, f'{stem}.png', val_dataset.class_names, val_dataset.palette)
mesh.y = pred
write_mesh(mesh, f'{stem}.ply', palette=val_dataset.palette)
print(f'\nThe model is {path}. Wrote {stem}.ply and {stem}.png')
