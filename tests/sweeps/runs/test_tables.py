from sweeps.runs.tables import interval
from sweeps.statistics import Estimate


def test_an_interval_never_claims_more_than_a_hundred_points():
    assert interval(Estimate(2, 0.0, -8.985, 8.985)) == (-1, 1)
