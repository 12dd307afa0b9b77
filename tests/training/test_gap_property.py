"""On seeded random problems, ``gap_`` bounds the exact excess over an independent optimum."""

import pytest

from .gap_check import check_problems
from .random_problems import CRAMMER_SINGER, MULTINOMIAL


def assert_valid_report(report, min_convergence_rate, min_tight_rate=0.95):
    assert not report.failures, "\n".join(report.failures)
    # An upper bound above the fit's objective cannot expose an understated gap.
    assert report.counts["tight bounds"] >= min_tight_rate * report.counts["bounds"] > 0
    assert report.counts["converged auto fits"] >= min_convergence_rate * report.counts["auto fits"]


def test_gap_is_upper_bound():
    # Of 150 auto fits, a failure rate of 1% gives up to four failures by chance.
    assert_valid_report(check_problems(range(300)), min_convergence_rate=0.97)


def test_gap_is_upper_bound_with_l1_term():
    assert_valid_report(check_problems(range(150), has_l1_term=True), min_convergence_rate=0.97)


def test_multinomial_gap_is_upper_bound():
    assert_valid_report(check_problems(range(80), MULTINOMIAL), min_convergence_rate=0.95)


def test_multinomial_gap_is_upper_bound_with_l1_term():
    report = check_problems(range(40), MULTINOMIAL, has_l1_term=True)
    assert_valid_report(report, min_convergence_rate=0.9, min_tight_rate=0.9)


def test_crammer_singer_gap_is_upper_bound():
    assert_valid_report(
        check_problems(range(40), CRAMMER_SINGER), min_convergence_rate=0.9, min_tight_rate=0.85
    )


@pytest.mark.slow
def test_gap_and_convergence_rate_on_20000_problems():
    assert_valid_report(check_problems(range(20_000)), min_convergence_rate=0.99)
