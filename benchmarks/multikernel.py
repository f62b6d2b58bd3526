"""The nested search for kernel weights beside scikit-learn's SVC, on simulated features: same folds, one thread each.

The peer is given the same precomputed kernels, mixes them once for each set of weights, and skips its input checks.
"""

import argparse
import time
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import sklearn
from simulated_features import PAPER_SIZES, Population
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

from bidsclf.learning.modalities import FoldKernels, SvmOptions
from bidsclf.learning.multikernel_learner import MULTIKERNEL, MultiKernelLearner
from bidsclf.learning.multikernel_weights import WeightSearch, best_weights
from bidsclf.learning.validation import Batch, Fit, Fold, cross_validate, deal, stratified_folds

PAPER = SvmOptions(scale_kernels=False, balance_classes=False), WeightSearch("accuracy", 0.1, 10)
CASES = {  # positives, negatives, features of each modality, effect, settings
    "103": (51, 52, PAPER_SIZES, 1.2, PAPER),
    "151": (99, 52, PAPER_SIZES, 0.6, PAPER),
    "1500": (750, 750, (*PAPER_SIZES, 20, 10), 0.5, (SvmOptions(), WeightSearch())),
}


@dataclass(frozen=True)
class Peer:
    """The same procedure as `ours`, with every SVM solved by scikit-learn."""

    ours: MultiKernelLearner
    tolerance: float

    def __call__(self, folds: Sequence[Fold]) -> Batch:
        with sklearn.config_context(assume_finite=True, skip_parameter_validation=True):
            return Batch([self._fit(fold) for fold in folds])

    def _svc(self) -> SVC:
        return SVC(kernel="precomputed", tol=self.tolerance)

    def _fit(self, fold: Fold) -> Fit:
        ours, labels = self.ours, fold.labels
        scaled = FoldKernels.of(list(ours.modalities.values()), ours.confounds, fold, ours.options)
        kernels, costs = scaled.problem.kernels, scaled.problem.costs
        numbers = deal(labels, ours.search.folds, np.random.default_rng(fold.seed))
        splits = [(np.flatnonzero(numbers != n), np.flatnonzero(numbers == n)) for n in range(ours.search.folds)]

        def loss(weights: np.ndarray) -> np.ndarray:
            kernel, margins = np.tensordot(weights, kernels, 1), np.empty(len(labels))
            for train, test in splits:
                svc = self._svc().fit(kernel[np.ix_(train, train)], labels[train], costs[train])
                margins[test] = kernel[np.ix_(test, train[svc.support_])] @ svc.dual_coef_[0] + svc.intercept_[0]
            return ours.search.losses(margins, labels, costs)

        weights = best_weights(lambda rows: np.array([loss(row) for row in rows]), len(kernels), ours.search)
        svc = self._svc().fit(np.tensordot(weights, kernels, 1), labels, costs)
        margins = svc.decision_function(np.tensordot(weights, scaled.test_kernels, 1))
        return Fit({MULTIKERNEL: margins}, weights)


def compare(name: str, repeats: int, most_folds: int | None, tolerance: float) -> None:
    positives, negatives, sizes, effect, (options, search) = CASES[name]
    generator = np.random.default_rng(0)
    labels = np.arange(positives + negatives) < positives
    values = Population.of(sizes, generator).sample(effect * labels, generator)
    ours = MultiKernelLearner({str(at): each for at, each in enumerate(values)}, values[0][:, :0], options, search)
    folds = stratified_folds(labels, 10, repeats, 0)[:most_folds]
    ours(folds[:1])  # loads the compiled solver
    results, seconds = [], []
    for learner in (ours, Peer(ours, tolerance)):
        start = time.process_time()
        results.append(cross_validate(learner, folds, labels))
        seconds.append(time.process_time() - start)
    pairs = zip(results[0].details, results[1].details, strict=True)
    same = np.array([np.allclose(details.model.kernel_weights, weights) for details, weights in pairs])
    a, b = (result.held_out[MULTIKERNEL].margin for result in results)
    gap = np.abs(a - b)[np.repeat(same, [len(fold.test) for fold in folds])].max(initial=0)
    print(
        f"| {name} | {len(folds)} | {seconds[0]:.1f} | {seconds[1]:.1f} | {seconds[1] / seconds[0]:.1f} | "
        f"{same.mean():.0%} | {gap:.4f} | {np.mean((a > 0) == (b > 0)):.1%} |",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--people", nargs="+", choices=CASES, default=["103", "151"])
    parser.add_argument("--repeats", type=int, default=10)
    parser.add_argument("--most-folds", type=int, help="time only the first outer folds")
    parser.add_argument("--tolerance", type=float, default=1e-3, help="of the peer; the default is its own")
    arguments = parser.parse_args()
    print("| People | Outer folds | bidsclf, CPU s | SVC, CPU s | Ratio | Same weights | Margin gap | Same calls |")
    with threadpool_limits(1):
        for name in arguments.people:
            compare(name, arguments.repeats, arguments.most_folds, arguments.tolerance)


if __name__ == "__main__":
    main()
