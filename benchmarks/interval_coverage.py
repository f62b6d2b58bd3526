"""How often the 95% interval of a simulated study holds the score of its final model on a large fresh sample."""

import argparse

import numpy as np
from simulated_features import Population

from bidsclf.learning.multikernel_learner import MULTIKERNEL, MultiKernelLearner
from bidsclf.learning.predictions import Predictions
from bidsclf.learning.scores import METRICS, mean_score, score
from bidsclf.learning.validation import cross_validate, refit, stratified_folds

FRESH_PEOPLE = 4000
DESIGNS = {  # positives, negatives, features of each modality, effect
    "no signal": (30, 30, (40, 3), 0.0),
    "no signal, few features": (50, 50, (3,), 0.0),
    "weak": (50, 50, (40, 3), 0.25),
    "moderate, unbalanced": (25, 75, (40, 3), 0.6),
    "moderate, small": (15, 15, (40, 3), 0.6),
    "moderate, large": (150, 150, (40,), 0.4),
    "strong": (50, 50, (40, 3), 1.2),
}


def one_study(design: tuple, repeats: int, seed: int) -> list[float]:
    """Whether each metric's interval covers, then the true AUC and the width of its interval."""
    positives, negatives, sizes, effect = design
    generator = np.random.default_rng(seed)
    labels = np.arange(positives + negatives) < positives
    fresh_labels = np.arange(FRESH_PEOPLE) < FRESH_PEOPLE * labels.mean()
    population = Population.of(sizes, generator)
    values = population.sample(effect * labels, generator)
    fresh = np.hstack(population.sample(effect * fresh_labels, generator))
    learner = MultiKernelLearner({str(place): each for place, each in enumerate(values)}, np.zeros((len(labels), 0)))
    validated = cross_validate(learner, stratified_folds(labels, 10, repeats, seed), labels).held_out[MULTIKERNEL]
    model = refit(learner, labels, seed).fits[0].details.model
    truth = Predictions.single(fresh_labels, model.margins(fresh, fresh[:, :0]))
    scores = {metric: score(validated, metric) for metric in METRICS}
    covers = [each.ci_low <= mean_score(truth, metric) <= each.ci_high for metric, each in scores.items()]
    return [*covers, mean_score(truth), scores["auc"].ci_high - scores["auc"].ci_low]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=200)
    parser.add_argument("--repeats", type=int, default=2)
    arguments = parser.parse_args()
    print(f"| Design | People | {' | '.join(METRICS)} | True AUC | Width |")
    for name, design in DESIGNS.items():
        means = np.mean([one_study(design, arguments.repeats, seed) for seed in range(arguments.studies)], axis=0)
        cells = [*(f"{share:.1%}" for share in means[:-2]), *(f"{value:.2f}" for value in means[-2:])]
        print(f"| {name} | {design[0]} + {design[1]} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
