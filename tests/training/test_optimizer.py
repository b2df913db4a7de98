import pytest
import torch

from torch_geometric_mesh.training import Muon


@pytest.mark.parametrize('shape', [(32, 64), (96, 32), (160, 128)])
@pytest.mark.parametrize('size', [1e-6, 1e3])
def test_a_step_has_the_gradients_singular_vectors_and_even_values(shape, size, device):
    left, _, right = torch.linalg.svd(torch.randn(shape), full_matrices=False)
    values = size * torch.logspace(0, -1.8, min(shape))
    weight = torch.zeros(shape, device=device, requires_grad=True)
    weight.grad = (left * values @ right).to(device)
    Muon([weight], lr=0.3).step()
    found = (
        -left.T @ weight.detach().cpu() @ right.T / max(1, shape[0] / shape[1]) ** 0.5
    )
    assert found.diag().min() > 0.5 and found.diag().max() < 1.5
    assert (found - found.diag().diag()).norm() < 0.25 * found.norm()


def test_it_follows_torchs_muon_and_is_adamw_for_the_rest(device):
    shapes = [(32, 64), (32, 64), (96, 32), (8, 64), (40,)]
    ours, theirs = (
        [torch.ones(shape, device=device, requires_grad=True) for shape in shapes]
        for _ in range(2)
    )
    optimizers = [
        Muon(ours, lr=0.03, weight_decay=0.5),
        torch.optim.Muon(theirs[:3], lr=0.1, weight_decay=0.5, momentum=0.9),
        torch.optim.AdamW(theirs[3:], 0.03, (0.9, 0.98), weight_decay=0.5),
    ]
    for _ in range(3):
        for a, b in zip(ours, theirs):
            a.grad = torch.randn_like(a)
            b.grad = a.grad.clone()
        for optimizer in optimizers:
            optimizer.step()
        optimizers[0].load_state_dict(optimizers[0].state_dict())
    torch.testing.assert_close(ours[3:], theirs[3:])
    for a, b in zip(ours[:3], theirs):
        decayed = (1 - 0.1 * 0.5) ** 3
        assert (a - b).norm() < 0.4 * (b - decayed).norm()


def test_an_interval_steps_on_the_sum_of_gradients():
    weight, grads = torch.zeros(32, 32, requires_grad=True), torch.randn(2, 32, 32)
    optimizer, once = Muon([weight], 0.01, interval=2), weight.detach().clone()
    for grad in grads:
        assert not weight.any()
        weight.grad = grad.clone()
        optimizer.step()
    once.requires_grad_().grad = grads.sum(0)
    Muon([once], 0.02).step()
    torch.testing.assert_close(weight, once, atol=2e-3, rtol=0)


def test_a_grad_scaler_unscales_and_skips_an_overflow(device):
    plain, scaled = (torch.ones(32, 32, device=device).requires_grad_() for _ in 'ab')
    first, second = Muon([plain]), Muon([scaled])
    scaler = torch.amp.GradScaler(device)
    for factor in (1, torch.inf, 1):
        target = torch.randn_like(plain)
        second.zero_grad()
        scaler.scale((scaled * target).sum() * factor).backward()
        scaler.step(second)
        scaler.update()
        if factor == 1:
            plain.grad = target
            first.step()
    torch.testing.assert_close(scaled, plain)


def test_the_momentum_of_a_dead_unit_ends_at_zero_and_not_at_denormal_numbers():
    weight = torch.nn.Parameter(torch.zeros(32, 32))
    optimizer, weight.grad = Muon([weight]), torch.ones(32, 32)
    for _ in range(300):
        optimizer.step()
        weight.grad[0] = 0
    momentum = optimizer.state[weight]['momentum'][0]
    assert not momentum[0].any() and momentum[1:].all()
