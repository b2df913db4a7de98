import sys
from typing import TYPE_CHECKING

from tqdm import tqdm

if TYPE_CHECKING:
    from .loop import Loop

_LINE = (
    '{seconds:5.0f} s  step {step}  loss {loss:.3f}  validation: accuracy '
    '{accuracy:.1f}, mean F1 {mean_f1:.1f}, mean IoU {mean_iou:.1f}'
)
_EARLY = (
    'Training ended early, after {0.step:,} steps and {0.elapsed:.0f} of '
    '{0.max_time:.0f} s, since a longer run seldom gains on so few shapes and parts. '
    'A budget that you give is used in full'
)


class Progress:
    """The callback that reports on standard error."""

    def on_train_start(self, loop: 'Loop') -> None:
        if len(loop.val):
            nodes = (
                'nodes of the prepared'
                if 'source_node' in loop.val[0]
                else 'faces of the'
            )
            by = loop.segmenter.recipe.select_by
            print(f'Validation scores the {nodes} meshes, by {by}', file=sys.stderr)
        layout = 'Training {percentage:3.0f}%|{bar}| {elapsed}{postfix}'
        self.bar = tqdm(total=1, bar_format=layout, disable=None)

    def on_train_batch_end(self, loop: 'Loop') -> None:
        self.bar.update(loop.progress - self.bar.n)

    def on_train_epoch_end(self, loop: 'Loop') -> None:
        row = loop.history[-1]
        self.bar.set_postfix(loss=row['loss'])
        if 'mean_iou' in row:
            tqdm.write(_LINE.format(**row), sys.stderr)

    def on_train_end(self, loop: 'Loop') -> None:
        self.bar.close()


class EarlyEnd:
    """The callback that reports a run which the plan's steps have ended."""

    def on_train_end(self, loop: 'Loop') -> None:
        if loop.step == loop.max_steps:
            tqdm.write(_EARLY.format(loop), sys.stderr)
