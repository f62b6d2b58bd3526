import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from sklearn.svm import SVC

from bidsclf.learning.svm import fit_svm, person_costs


@st.composite
def problems(draw, log_c=(-4, 3)):
    """Kernels from rank one to full rank, with unbalanced classes, duplicate people and constant features."""
    generator = np.random.default_rng(draw(st.integers(0, 2**32 - 1)))
    people, features = draw(st.integers(4, 70)), draw(st.sampled_from([1, 2, 5, 30, 200]))
    labels = np.arange(people) < draw(st.integers(1, people - 1))
    values = generator.normal(size=(people, features)) + draw(st.sampled_from([0, 0.3, 2])) * labels[:, None]
    if draw(st.booleans()):
        values = values[generator.integers(people, size=people)]
    if draw(st.booleans()):
        values[:, ::2] = 1
    costs = person_costs(labels, 10 ** draw(st.floats(*log_c)), draw(st.booleans()))
    return values @ values.T / features, labels, costs


def duality_gap(machine, kernel, labels, costs):
    """The primal objective minus the dual, relative to their size. It is zero only at the optimum."""
    signs, coefficients = np.where(labels, 1, -1), machine.coefficients
    assert np.all((coefficients * signs >= 0) & (coefficients * signs <= costs * (1 + 1e-12)))
    assert abs(coefficients.sum()) <= 1e-9 * costs.max()
    energy = coefficients @ kernel @ coefficients / 2
    primal = energy + costs @ np.maximum(0, 1 - signs * machine.margins(kernel))
    return (primal - (signs @ coefficients - energy)) / costs.sum()


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@settings(max_examples=300, deadline=None, derandomize=True)
@given(problems(log_c=(-4, 2)))
def test_margins_agree_with_scikit_learn(problem):
    kernel, labels, costs = problem
    ours = fit_svm(kernel, labels, costs, tolerance=1e-7)
    peer = SVC(kernel="precomputed", tol=1e-5, max_iter=10**5).fit(kernel, labels, sample_weight=costs)
    assume(peer.fit_status_ == 0)
    # libsvm holds the kernel in single precision, so its own error grows with C.
    slack = 2e-3 + 2e-6 * costs.sum()
    np.testing.assert_allclose(kernel @ ours.coefficients, peer.decision_function(kernel) - peer.intercept_, atol=slack)
    sizes = np.abs(ours.coefficients)
    if np.any((sizes > 1e-6 * costs) & (sizes < (1 - 1e-6) * costs)):  # otherwise a range of intercepts is optimal
        assert ours.intercept == pytest.approx(peer.intercept_[0], abs=slack)


@settings(max_examples=400, deadline=None, derandomize=True)
@given(problems(log_c=(-8, 7)))
def test_the_optimum_is_reached_even_at_extreme_costs(problem):
    assert duality_gap(fit_svm(*problem, tolerance=1e-5), *problem) < 2e-5


@settings(max_examples=150, deadline=None, derandomize=True)
@given(problems(), st.integers(0, 1000))
def test_any_start_leads_to_the_optimum(problem, seed):
    start = np.random.default_rng(seed).normal(size=len(problem[1])) * problem[2]
    assert duality_gap(fit_svm(*problem, start=start, tolerance=1e-6), *problem) < 2e-6


def test_a_person_without_cost_takes_no_part():
    values = np.random.default_rng(0).normal(size=(40, 5))
    kernel, labels, kept = values @ values.T, values[:, 0] + values[:, 1] ** 2 > 1, np.arange(40) % 4 > 0
    masked = fit_svm(kernel, labels, 1.0 * kept, tolerance=1e-8)
    subset = fit_svm(kernel[np.ix_(kept, kept)], labels[kept], np.ones(30), tolerance=1e-8)
    np.testing.assert_allclose(masked.margins(kernel), subset.margins(kernel[:, kept]), atol=1e-6)


def test_an_indefinite_kernel_still_gives_a_useful_machine():
    generator = np.random.default_rng(1)
    labels = np.arange(80) < 40
    values = generator.normal(size=(80, 4)) + 2 * np.where(labels, 0.5, -0.5)[:, None]
    kernel = np.tanh(values @ values.T / 8 - 0.5)
    assert np.linalg.eigvalsh(kernel).min() < -1
    assert np.mean((fit_svm(kernel, labels, np.ones(80)).margins(kernel) > 0) == labels) > 0.9
