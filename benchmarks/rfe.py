"""Recursive elimination at the size of Retico et al. 2015, beside two peers, on simulated maps and one thread.

Everyone does the same job for a fold: train, score the held-out and the outside people, drop a fifth, and repeat.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from simulated_maps import cpu_seconds, simulate_matrix
from sklearn.feature_selection import RFE
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

from bidsclf.learning.rfe_learner import Recipe, VoxelLearner
from bidsclf.learning.rfe_people import People
from bidsclf.learning.validation import cross_validate, stratified_folds

KEPT = 8000


def gram_peer(people, outside, fold, sizes):
    """A float32 Gram matrix by BLAS at each step, then libsvm. Arrays are (voxels, people), already centred."""
    margins = {}
    for size in [*sizes, None]:
        gram = (people.T @ people).astype(float)
        kernel = gram[np.ix_(fold.train, fold.train)]
        svm = SVC(kernel="precomputed", C=1 / (kernel.diagonal().mean() - kernel.mean())).fit(kernel, fold.labels)
        mix = np.zeros(people.shape[1], np.float32)
        mix[fold.train[svm.support_]] = svm.dual_coef_[0]
        weights = people @ mix
        margins[len(people)] = np.concatenate([gram[fold.test] @ mix, weights @ outside]) + svm.intercept_
        if size:
            kept = np.sort(np.argpartition(np.abs(weights), -size)[-size:])
            people, outside = people[kept], outside[kept]
    return margins


def make_learner(folder, people, outside):
    def saved(name, values):
        np.save(folder / name, values)
        return People(folder / name, np.ones(values.shape[1]), np.empty((values.shape[1], 0)))

    everywhere = np.ones(len(people), bool)
    recipe = Recipe(-1, 0.05, c=1, balanced=False, rfe_voxels=KEPT, rfe_step=0.2, voxel_sets=("wholegm",))
    return VoxelLearner(saved("a.npy", people), everywhere, everywhere, np.empty(0), recipe, saved("b.npy", outside))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--voxels", type=int, default=650_000)
    parser.add_argument("--people", type=int, default=333)
    parser.add_argument("--outside", type=int, default=302)
    parser.add_argument("--folds", type=int, default=20)
    parser.add_argument("--repeats", type=int, default=10)
    parser.add_argument("--peer-folds", type=int, default=3)
    parser.add_argument("--sklearn-folds", type=int, default=1, help="a fold takes minutes")
    options = parser.parse_args()

    generator = np.random.default_rng(0)
    labels = np.arange(options.people) < options.people * 144 / 333
    people = simulate_matrix(generator.normal(0.15 * labels, 0.07), options.voxels)
    outside = simulate_matrix(generator.normal(0.07, 0.07, options.outside), options.voxels, options.people)
    outside_labels = np.arange(options.outside) % 2 == 0
    folds = stratified_folds(labels, options.folds, options.repeats, seed=0)
    times = {}
    with tempfile.TemporaryDirectory() as folder:
        small = make_learner(Path(folder), people[:20_000], outside[:20_000])
        cross_validate(small, folds[:3], labels, outside_labels)  # loads the compiled kernels
        learner = make_learner(Path(folder), people, outside)
        with cpu_seconds(times, ("bidsclf", len(folds))):
            ours = cross_validate(learner, folds, labels, outside_labels)

    mean = people.mean(axis=1, keepdims=True)
    people -= mean
    outside -= mean
    with cpu_seconds(times, ("Gram by BLAS, then SVC", options.peer_folds)):
        theirs = [gram_peer(people, outside, fold, learner.sizes) for fold in folds[: options.peer_folds]]
    if options.sklearn_folds:
        # Its step is a share of the original number, so it takes 5 steps where the others take 36.
        with cpu_seconds(times, ("scikit-learn's RFE, 5 steps", options.sklearn_folds)):
            for fold in folds[: options.sklearn_folds]:
                svm = SVC(kernel="linear", C=1 / np.square(people).sum(axis=0).mean())
                RFE(svm, n_features_to_select=KEPT, step=0.2).fit(people.T[fold.train], fold.labels)

    ours_per_fold = times["bidsclf", len(folds)] / len(folds)
    print(f"{'':30}{'folds timed':>12}{'CPU s a fold':>14}{'ratio':>8}")
    for (name, count), seconds in times.items():
        print(f"{name:30}{count:12}{seconds / count:14.2f}{seconds / count / ours_per_fold:8.1f}")
    for model, size in (("wholegm", options.voxels), ("wholegm-rfe", KEPT)):
        first = np.corrcoef(ours.extra[model].margin[: options.outside], theirs[0][size][-options.outside :])
        print(f"{model}: correlation of the first fold's margins with the Gram peer's {first[0, 1]:.6f}")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
