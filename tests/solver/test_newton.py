"""The solver on plain functions whose maxima are known."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize

from countfit.solver.newton import Evaluation, Need, Status, maximise


@pytest.fixture(autouse=True)
def trial_steps_may_overflow():
    with np.errstate(all="ignore"):
        yield


class Function:
    """An objective from a function that gives a value, a gradient and a negated Hessian."""

    def __init__(self, function, size, *, costly=False):
        self.function, self.reach, self.curvature_cost = function, np.ones(size), costly
        self.has_edges, self.needs = False, []

    def evaluate(self, point, need):
        self.needs.append(need)
        value, gradient, curvature = self.function(point)
        return Evaluation(float(value), gradient, None if need is Need.GRADIENT else curvature)


def climb(function, start, **options):
    return maximise(Function(function, len(start)), np.array(start, dtype=float), **options)


def rosenbrock(x):
    return -optimize.rosen(x), -optimize.rosen_der(x), optimize.rosen_hess(x)


def exponential(x):
    """Its maximum is at log 5."""
    return np.sum(5 * x - np.exp(x)), 5 - np.exp(x), np.diag(np.exp(x))


def test_a_quadratic_takes_one_step():
    curvature, top = np.array([[3.0, 1.0], [1.0, 2.0]]), np.array([1.0, -2.0])
    objective = Function(lambda x: (-(x - top) @ curvature @ (x - top) / 2, curvature @ (top - x), curvature), 2)
    assert_allclose(maximise(objective, np.zeros(2)).point, top, rtol=1e-14)
    assert objective.needs == [Need.CURVATURE, Need.CURVATURE, Need.CLOSING]


@pytest.mark.parametrize("start", [[-1.2, 1], [0, 5], [10, -10]])
def test_a_curved_valley(start):
    solution = climb(rosenbrock, start)
    assert solution.status is Status.CONVERGED
    assert_allclose(solution.point, [1, 1], rtol=1e-8)


@pytest.mark.parametrize("start", [-200, -5, 0, 60])
def test_a_start_far_out_on_either_side(start):
    assert_allclose(climb(exponential, [start]).point, np.log(5), rtol=1e-10)


def test_a_start_where_the_function_is_convex_still_leads_uphill():
    solution = climb(lambda x: (np.cos(x).sum(), -np.sin(x), np.diag(np.cos(x))), [3.0])
    assert_allclose(solution.point, 0, atol=1e-10)


def test_a_step_out_of_the_domain_is_shortened():
    solution = climb(lambda x: (np.sum(np.log(x) - 10 * x), 1 / x - 10, np.diag(1 / x**2)), [2.0])
    assert_allclose(solution.point, 0.1, rtol=1e-8)


def test_a_costly_curvature_is_reused_at_no_loss_of_digits():
    objective = Function(exponential, 1, costly=True)
    for start in np.linspace(0, 3, 16):
        assert_allclose(maximise(objective, np.array([start])).point, np.log(5), rtol=1e-8)
    assert Need.GRADIENT in objective.needs


@pytest.mark.parametrize("guess", [0.01, 5.0, 1e4, 1e9])
def test_a_wrong_guess_at_the_curvature_does_no_harm(guess):
    assert_allclose(climb(exponential, [1.0], guess=np.array([[guess]])).point, np.log(5), rtol=1e-8)


def test_a_guess_alone_does_not_end_a_rough_climb():
    assert_allclose(climb(exponential, [0.0], guess=np.array([[1e4]]), rough=0.1).point, np.log(5), atol=0.05)


def test_a_guess_at_the_very_top_is_checked():
    solution = climb(rosenbrock, [1, 1], guess=np.eye(2))
    assert solution.status is Status.CONVERGED
    assert_allclose(solution.point, 1)


def test_a_rough_climb_stops_early_and_near():
    rough, exact = Function(exponential, 1), Function(exponential, 1)
    assert_allclose(maximise(rough, np.zeros(1), rough=0.1).point, np.log(5), atol=0.05)
    maximise(exact, np.zeros(1))
    assert len(rough.needs) < len(exact.needs)


def test_a_maximum_at_infinity_is_reported_with_its_direction():
    solution = climb(lambda x: (-np.exp(x).sum(), -np.exp(x), np.diag(np.exp(x))), [0.0], drift_gain=1e-3)
    assert solution.status is Status.DRIFTING
    assert_allclose(solution.step, -1)


def test_an_unbounded_function_does_not_converge():
    assert climb(lambda x: (x.sum(), np.ones(1), np.zeros((1, 1))), [0.0]).status is Status.STALLED


def test_an_impossible_start_stalls():
    assert climb(exponential, [1000]).status is Status.STALLED


def test_no_parameters():
    assert climb(exponential, []).status is Status.CONVERGED
