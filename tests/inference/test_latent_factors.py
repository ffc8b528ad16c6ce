import numpy as np
import pytest

import bayes_drrl as bd
from bayes_drrl.domains.simulate import simulate_counts
from bayes_drrl.inference import LatentFactors, predictive_check

MIX = np.array([[0.9, 0.1], [0.6, 0.4], [0.2, 0.8]])
FACTORS = np.array([[0.6, 0.3, 0.1], [0.15, 0.25, 0.6]])
LOG = simulate_counts(bd.MDP.from_arrays((MIX @ FACTORS)[:, None], 0), 40)


def features(states, actions):
    return MIX[states]


def test_gibbs_agrees_with_nuts():
    nuts = LatentFactors(LOG, features).fit(8000, chains=2, cores=1, target_accept=0.95)
    gibbs = bd.fit(LOG, features=features).sample(20_000)
    effective = [each.draws * each.efficiency for each in (nuts, gibbs)]
    for level in (0.1, 0.5, 0.9):
        quantile = np.quantile(gibbs.probability, level, axis=1, keepdims=True)
        error = np.sqrt(level * (1 - level) * sum(1 / count for count in effective))
        np.testing.assert_allclose((nuts.probability < quantile).mean(1), level, atol=4 * error)
    assert predictive_check(nuts, LOG).p_value > 0.05


def test_features_that_do_not_overlap_need_no_sampling():
    with pytest.raises(ValueError, match="nothing to sample"):
        LatentFactors(LOG, bd.features.one_hot(LOG))
