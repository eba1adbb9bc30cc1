import pytest
import torch
from torch.autograd import forward_ad, functional, grad

from qgcore import QFE, InputError


def gradient_penalty(f, x):
    (slope,) = grad(f(x.requires_grad_()), x, create_graph=True)
    (f(x) + slope.square().sum()).backward()


def forward_mode(f, x):
    with forward_ad.dual_level(), torch.no_grad():
        f(forward_ad.make_dual(x, torch.ones_like(x)))


@pytest.mark.parametrize(
    "route",
    [
        functional.hessian,
        lambda f, x: functional.hvp(f, x, x),
        lambda f, x: functional.vhp(f, x, x),
        lambda f, x: functional.jvp(f, x, x),
        lambda f, x: functional.hessian(lambda x: f(x) ** 2 + x.sum() ** 2, x),
        gradient_penalty,
        forward_mode,
    ],
)
def test_a_derivative_that_is_not_supported_is_an_error(route):
    layer = QFE(1, layers=1).double()
    with pytest.raises(InputError, match="only first derivatives"):
        route(lambda x: layer(x).sum(), torch.tensor([[0.3]], dtype=torch.double))


def test_a_first_derivative_may_keep_its_graph():
    layer, x = QFE(1, layers=1), torch.tensor([[0.3]], requires_grad=True)
    layer.weights.data.zero_()
    torch.testing.assert_close(grad(layer(x).sum(), x, create_graph=True)[0], -x.sin())
