import pytest
import torch

from torch_geometric_mesh.pipeline.calibration import Calibration


@pytest.mark.parametrize('sharpness, smoothing', [(1, 0.1), (3, 0)])
def test_confidence_is_the_share_that_is_right(sharpness, smoothing):
    truth = (2 * torch.randn(40_000, 4) + torch.tensor([3, 1, 0, -1])).softmax(1)
    y, weight = truth.multinomial(1)[:, 0], truth.mean(0) ** -0.75
    # What a network that is trained with these weights and this smoothing gives.
    given = (sharpness * truth.log() + weight.log()).softmax(1)
    given = given * (1 - smoothing) + smoothing / 4
    calibration = Calibration.fit(given[:20_000], y[:20_000], weight)

    def error(probabilities):
        pred = given.argmax(1)[20_000:]
        confidence = probabilities[20_000:].gather(1, pred[:, None])[:, 0]
        gap = confidence - (pred == y[20_000:]).float()
        return gap[confidence.argsort()].view(10, -1).mean(1).abs().mean()

    assert error(calibration(given)) < 0.02 and error(given) > 0.05


def test_the_classes_weights_are_undone():
    truth, weight = (2 * torch.randn(20_000, 3)).softmax(1), torch.tensor([1, 4, 9.0])
    given = (truth * weight).log().softmax(1)
    for count in (0, 20_000):
        y = truth.multinomial(1)[:count, 0]
        found = Calibration.fit(given[:count], y, weight)(given)
        torch.testing.assert_close(found, truth, atol=0.05, rtol=0)


def test_a_flawless_score_on_few_faces_gives_no_certainty():
    given = torch.tensor([[0.9, 0.1]]).repeat(8, 1)
    calibration = Calibration.fit(given, torch.zeros(8).long(), torch.ones(2))
    assert calibration(given)[0, 0] == pytest.approx(0.9, abs=0.01)
