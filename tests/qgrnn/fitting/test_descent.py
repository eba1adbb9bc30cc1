import numpy as np
from scipy.optimize import rosen, rosen_der

from qgcore.qgrnn.fitting.descent import minimize


def test_a_flat_direction_does_not_stall_the_others():
    bends = np.array([1e4, 1e-8])

    def objective(points, _):
        return points**2 @ bends / 2 - points[:, 1], points * bends - [0, 1]

    bounds = np.full(2, -np.inf), np.full(2, np.inf)
    options = {"tolerance": 1e-6, "stride": 1, "iterations": 3, "bounds": bounds}
    found = minimize(objective, np.array([[0.5, 0]]), np.diag(bends), **options)
    np.testing.assert_allclose(found.points, [[0, 3]], atol=1e-6)


def test_minimize_solves_each_problem_within_its_bounds():
    shifts = np.array([[0, 0], [-1, 0.5], [3, 0]])

    def objective(points, problems):
        moved = (points - shifts[problems]).T
        return rosen(moved), rosen_der(moved).T

    bounds = np.full(2, -np.inf), np.array([3.5, np.inf])
    found = minimize(
        objective, shifts - 0.5, np.eye(2), tolerance=1e-9, stride=1, iterations=300, bounds=bounds
    )
    np.testing.assert_allclose(found.points, [[1, 1], [0, 1.5], [3.5, 0.25]], atol=1e-6)
