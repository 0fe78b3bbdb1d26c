"""Seeded simulations. benchmarks/inference.py runs the same ones on more samples."""

import pytest
from coverage_studies import STUDIES, coverage, few_clusters


@pytest.mark.parametrize("study", STUDIES, ids=lambda study: study.__name__)
def test_intervals_hold_the_truth_about_95_times_in_100(study):
    shares = coverage(study, samples=250, seed=0)
    wrong = [shares.pop(name) for name in list(shares) if "wrong" in name]
    assert all(share < min(shares.values()) for share in wrong)
    if study is few_clusters:
        # That these fall short is the reason for the few_clusters finding.
        assert shares.pop("cluster") < shares["jackknife"]
    # A share of 250 samples has a standard error of 0.014.
    assert all(0.9 < share < 0.99 for share in shares.values()), shares
