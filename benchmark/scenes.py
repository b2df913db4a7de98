"""Mean IoU by area of `tgmesh train` on a folder of scenes with train/, val/ and test/.

Options that are not listed here, such as --max-time 300, go to `tgmesh train`. Every
run starts without a cache, and its time is from the command's start to its exit.
"""

import argparse
import json
import tempfile
from pathlib import Path

from common import spread, tgmesh
from runs import OURS, Run, add_arguments, seeds, timed_training


def measure(data, args, options, keep=None):
    scores, times = [], []
    for seed in seeds(args):
        with tempfile.TemporaryDirectory() as folder:
            out = Path(keep or folder, f'{seed}.pt')
            cache = '--cache-dir', Path(folder, 'cache')
            times.append(timed_training(data, out, seed, [*cache, *options]))
            picture = '--picture', Path(folder, 'confusion.png')
            text = tgmesh(
                'evaluate', out, data, '--split', args.split, '--json', *picture
            )
        scores.append(json.loads(text)['by_area'])
        score = scores[-1]['mean_iou']
        setting = data.resolve().name, args.split, OURS, ' '.join(options)
        Run(*setting, seed, times[-1], score).record(args.record)
        by_class = ' '.join(f'{iou or 0:.0f}' for iou in scores[-1]['iou'].values())
        print(f'seed {seed}: {score:.1f} ({by_class})', flush=True)
    print(
        f'{args.split}, {" ".join(options)}: mean IoU '
        f'{spread([s["mean_iou"] for s in scores])}, accuracy '
        f'{spread([s["accuracy"] for s in scores])}; {spread(times)} s a run'
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument('data', type=Path)
    parser.add_argument(
        '--keep', type=Path, help='a folder in which to keep the models'
    )
    add_arguments(parser)
    args, options = parser.parse_known_args()
    measure(args.data, args, options, args.keep)


if __name__ == '__main__':
    main()
