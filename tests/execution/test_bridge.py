import pytest
import torch
from torch import func
from torch.autograd import forward_ad, functional, grad

from qgcore import QFE, InputError, QuantumLayer
from qgcore.ir import Circuit, Gate, parameters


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
        lambda f, x: func.hessian(f)(x),
        lambda f, x: func.jacrev(func.grad(f))(x),
        lambda f, x: func.jacfwd(f)(x),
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


def closed_form(weights, x):
    return torch.cos(weights[0] * x[..., :1] + weights[1] * x[..., 1:] ** 2)


(a, b), (v, w) = parameters("x", 2), parameters("w", 2)
LAYER = QuantumLayer(Circuit(1, [Gate("ry", 0, v * a + w * b**2)], inputs=[a, b], weights=[v, w]))


def through_a_circuit(weights, x):
    return func.functional_call(LAYER, {"weights": weights}, (x,))


def total(f):
    return lambda weights, x: f(weights, x).square().sum()


def backward_through(f):
    def run(*tensors):
        tensors = [tensor.clone().requires_grad_() for tensor in tensors]
        return grad(f(*tensors).square().sum(), tensors)

    return run


BOTH = (0, 1)


@pytest.mark.parametrize(
    "transform",
    [
        lambda f: func.grad(total(f), BOTH),
        lambda f: func.grad(total(f), 1),
        lambda f: func.jacrev(f, BOTH),
        lambda f: torch.no_grad()(func.jacrev(f, BOTH)),
        lambda f: func.vmap(f, (None, 1)),
        lambda f: lambda w, x: func.vmap(f, (1, None))(torch.stack([w, 2 * w, -w], 1), x),
        lambda f: func.vmap(func.grad(total(f), BOTH), (None, 0)),
        lambda f: func.vmap(func.vmap(func.jacrev(f, BOTH), (None, 0)), (None, 0)),
        lambda f: func.grad(total(func.vmap(f, (None, 0))), BOTH),
        lambda f: func.jacrev(func.vmap(f, (None, 0))),
        lambda f: backward_through(func.vmap(f, (None, 0))),
    ],
)
def test_function_transforms_equal_those_of_the_closed_form(transform):
    weights = torch.tensor([0.7, -1.3], dtype=torch.double)
    x = torch.linspace(-1, 2, 12, dtype=torch.double).view(3, 2, 2)
    found = transform(through_a_circuit)(weights, x)
    torch.testing.assert_close(found, transform(closed_form)(weights, x))
