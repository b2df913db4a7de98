"""Mean IoU by area of `tgmesh train` on a folder of scenes with train/, val/ and test/.

Options that are not listed here, such as --max-time 300, go to `tgmesh train`. Every
run starts without a cache, and its time is from the command's start to its exit.
"""

import argparse
import json
import tempfile
import time
from pathlib import Path

from common import spread, tgmesh


def main():
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument('data')
    parser.add_argument('--split', default='test', choices=['val', 'test'])
    parser.add_argument('--seeds', type=int, default=3)
    parser.add_argument(
        '--keep', type=Path, help='a folder in which to keep the models'
    )
    args, options = parser.parse_known_args()
    scores, times = [], []
    with tempfile.TemporaryDirectory() as folder:
        for seed in range(args.seeds):
            out, start = Path(args.keep or folder, f'{seed}.pt'), time.monotonic()
            cache = '--cache-dir', Path(folder, f'cache{seed}')
            tgmesh('train', args.data, '--out', out, '--seed', seed, *cache, *options)
            times.append(time.monotonic() - start)
            picture = '--picture', Path(folder, f'{seed}.png')
            text = tgmesh(
                'evaluate', out, args.data, '--split', args.split, '--json', *picture
            )
            scores.append(json.loads(text)['by_area'])
            by_class = ' '.join(f'{iou or 0:.0f}' for iou in scores[-1]['iou'].values())
            print(f'seed {seed}: {scores[-1]["mean_iou"]:.1f} ({by_class})', flush=True)
    print(
        f'{args.split}, {" ".join(options)}: mean IoU '
        f'{spread([s["mean_iou"] for s in scores])}, accuracy '
        f'{spread([s["accuracy"] for s in scores])}; {spread(times)} s a run'
    )


if __name__ == '__main__':
    main()
