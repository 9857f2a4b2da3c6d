import numpy as np
import pytest

from locallogit.engine.bands import pointwise_critical_value
from locallogit.engine.scoring import metrics
from locallogit.engine.scoring.folds import MAX_PORTIONS, assign_folds, split_counts
from tests.support.scoring import observed


def pair_counts(outcome, risk, weights):
    pairs = np.outer(weights * outcome, weights * ~outcome)
    return np.array([(pairs * (np.sign(risk[:, None] - risk) + 1) / 2).sum(), pairs.sum()])


@pytest.fixture
def rows():
    random = np.random.default_rng(0)
    risk = random.uniform(0.05, 0.95, 120).round(1).clip(0.1, 0.9)
    return random.random(120) < risk, risk, random.integers(1, 5, 120)


def test_auc_is_the_share_of_pairs_in_order(rows):
    wins, pairs = pair_counts(*rows)
    assert metrics.auc(*rows) == pytest.approx(wins / pairs)


def test_auc_pairs_rows_within_folds_unless_a_fold_lacks_an_outcome(rows):
    outcome, risk, weights = rows
    folds, order = np.arange(120) % 4, np.argsort(risk)
    wins, pairs = sum(pair_counts(*(values[folds == fold] for values in rows)) for fold in range(4))
    assert metrics.concordance(outcome, risk, weights, order, folds).value == pytest.approx(wins / pairs)
    folds[0] = 4
    assert metrics.concordance(outcome, risk, weights, order, folds).value == metrics.auc(*rows)


@pytest.mark.parametrize("metric", [metrics.log_loss, metrics.brier, metrics.auc])
def test_weights_equal_repeats(rows, metric):
    outcome, risk, weights = rows
    repeated = metric(outcome.repeat(weights), risk.repeat(weights), np.ones(weights.sum()))
    assert metric(outcome, risk, weights) == pytest.approx(repeated)


def test_a_confident_mistake_costs_its_log_odds():
    assert metrics.log_losses(np.array([False, True, True]), np.array([800.0, -50, 800])).tolist() == [800, 50, 0]


def test_a_thinned_roc_curve_keeps_its_area_and_its_thresholds_mean_what_they_say():
    random = np.random.default_rng(1)
    log_odds = np.append(random.normal(size=20_000), np.zeros(8_000))  # with one long diagonal step
    risk, weights = metrics.expit(log_odds), random.random(28_000)
    outcome = random.random(28_000) < risk
    thresholds, sensitivity, specificity = metrics.roc_curve(outcome, log_odds, weights, np.argsort(log_odds))
    assert len(thresholds) <= metrics.ROC_POINTS
    assert np.trapezoid(sensitivity, specificity) == pytest.approx(metrics.auc(outcome, risk, weights), abs=2e-4)
    above = risk > thresholds[:, None]
    assert above @ (weights * outcome) / (weights @ outcome) == pytest.approx(sensitivity)
    assert ~above @ (weights * ~outcome) / (weights @ ~outcome) == pytest.approx(specificity)


def test_the_auc_interval_covers_under_clusters_where_ignoring_them_does_not():
    random, clusters = np.random.default_rng(2), np.arange(40).repeat(15)

    def draw(clusters):
        shared = random.normal(size=(2, clusters.max() + 1))[:, clusters]
        risk = shared[0] + random.normal(size=len(clusters)) / 2
        return risk + shared[1] + random.normal(size=len(clusters)) > 0.5, risk, random.lognormal(0, 0.5, len(risk))

    truth, covered = metrics.auc(*draw(np.arange(400_000))), []
    for _ in range(400):
        outcome, risk, sampling = draw(clusters)
        auc = metrics.concordance(outcome, risk, sampling, np.argsort(risk))
        designs = (
            observed(outcome, sampling=sampling, clusters=clusters, cluster_strata=np.zeros(40, int)),
            observed(outcome, sampling=sampling),
        )
        reaches = [
            pointwise_critical_value(0.95, own.degrees_of_freedom)
            * own.standard_error(auc.influence, within_outcomes=True)
            for own in designs
        ]
        covered.append(abs(auc.value - truth) < np.array(reaches))
    with_clusters, without = np.mean(covered, axis=0)
    assert 0.91 < with_clusters < 0.98
    assert without < 0.85


def test_folds_share_out_rows_and_events_evenly():
    outcome = np.arange(103) < 14
    fold = assign_folds(outcome, None, 10, seed=0)
    assert np.ptp(np.bincount(fold)) == np.ptp(np.bincount(fold[outcome])) == 1
    assert (fold == assign_folds(outcome, None, 10, seed=0)).all()
    assert (fold != assign_folds(outcome, None, 10, seed=1)).any()


@pytest.mark.parametrize(("count", "folds"), [(33, 10), (4, 4)])
def test_a_cluster_stays_whole_and_those_with_events_are_spread(count, folds):
    clusters = 3 * (np.arange(330) % count)
    outcome = clusters < 3 * folds - 3
    fold = assign_folds(outcome, clusters, 10, seed=0)
    assert len(set(zip(clusters, fold, strict=True))) == count
    assert set(fold) == set(range(folds))
    assert len(set(fold[outcome])) == folds - 1


def test_huge_counts_are_cut_into_a_bounded_number_of_portions():
    counts = np.array([1e12, 40, 3e11])
    rows, portions = split_counts(counts)
    assert len(rows) <= MAX_PORTIONS + 3
    assert portions[rows == 1].tolist() == [1] * 40
    assert np.bincount(rows, portions) == pytest.approx(counts)
