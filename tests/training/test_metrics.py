import pytest
import torch
from sklearn import metrics

from torch_geometric_mesh.training import Scores


@pytest.mark.parametrize('weighted', [False, True])
def test_equals_scikit_learn_without_the_unlabelled(weighted):
    y, pred = torch.randint(-1, 4, (500,)), torch.randint(5, (500,))
    weight = torch.rand(500) if weighted else None
    scores = Scores(7).update(pred, y, weight)
    pair, options = (y[y >= 0], pred[y >= 0]), {}
    if weighted:
        options = {'sample_weight': weight[y >= 0].double()}
    assert scores.accuracy == pytest.approx(
        100 * metrics.accuracy_score(*pair, **options)
    )
    options['average'] = 'macro'
    assert scores.mean_f1 == pytest.approx(100 * metrics.f1_score(*pair, **options))
    assert scores.mean_iou == pytest.approx(
        100 * metrics.jaccard_score(*pair, **options)
    )


def test_nothing_labelled_gives_no_nan():
    scores = Scores(2).update(torch.tensor([1]), torch.tensor([-1]))
    assert (scores.accuracy, scores.mean_f1, scores.mean_iou) == (0, 0, 0)
    assert 'nan' not in scores.table(['a', 'b'])
