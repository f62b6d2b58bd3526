"""Permutations of the maximum t beside nilearn's `permuted_ols`, on simulated maps and one thread."""

import argparse

import numpy as np
from nilearn.mass_univariate import permuted_ols
from simulated_maps import cpu_seconds, simulate_matrix
from threadpoolctl import threadpool_limits

from bidsclf.learning.vbm import draw_orders, permuted_t, two_sample_design

BLOCK = 32768


def ours(values, labels, covariates, n_permutations):
    design, orders = two_sample_design(labels, covariates), draw_orders(len(labels), n_permutations, 0)
    blocks = [permuted_t(values[start : start + BLOCK], design, orders) for start in range(0, len(values), BLOCK)]
    return np.concatenate([t for t, _ in blocks]), np.max([maxima for _, maxima in blocks], axis=0)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--voxels", type=int, default=650_000)
    parser.add_argument("--people", type=int, default=333)
    parser.add_argument("--permutations", type=int, default=1000)
    parser.add_argument("--peer-permutations", type=int, default=100, help="its time is scaled up from these")
    options = parser.parse_args()

    generator = np.random.default_rng(0)
    labels = np.arange(options.people) < options.people * 144 / 333
    values = simulate_matrix(generator.normal(0.15 * labels, 0.07), options.voxels)
    covariates = generator.normal([75, 0, 1500], [6, 1, 140], (options.people, 3))
    covariates[:, 1] = covariates[:, 1] > 0

    times = {}
    ours(values[:1000], labels, covariates, 10)  # loads the compiled kernels
    with cpu_seconds(times, "bidsclf"):
        t, maxima = ours(values, labels, covariates, options.permutations)
    # All float32 is the peer's best case: mixed types make it convert the whole matrix at every permutation.
    inputs = [np.ascontiguousarray(each, np.float32) for each in (labels[:, None], values.T, covariates)]
    with cpu_seconds(times, "set-up"):
        permuted_ols(*inputs, n_perm=0)
    with cpu_seconds(times, "nilearn"):
        peer = permuted_ols(*inputs, n_perm=options.peer_permutations, random_state=0)
    set_up = times.pop("set-up")
    times["nilearn"] = set_up + (times["nilearn"] - set_up) * options.permutations / options.peer_permutations

    print(f"{'':10}{'CPU s':>8}{'ratio':>8}{'median null |t|':>17}")
    for (name, seconds), null in zip(times.items(), (maxima, peer["h0_max_t"]), strict=True):
        print(f"{name:10}{seconds:8.1f}{seconds / times['bidsclf']:8.1f}{np.median(null):17.2f}")
    print(f"Largest difference between the t maps: {np.abs(t - peer['t'][0]).max():.1e}")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
