"""Intervals, of 95% in the report. They are seeded, so the same scores always give the same report."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from mvrag.store import Facts

RESAMPLES = 2000
CAUTIOUS_LEVEL = 0.995
# Fewer cases say too little about the shape of the differences for any interval to hold.
MIN_CASES = 8


def bootstrap(values: Sequence[float], statistic: Callable[..., np.ndarray] = np.mean) -> Facts:
    """`value`, with its percentile interval from `low` to `high`, which a single value does not have."""
    sample, low, high = np.asarray(values, dtype=float), None, None
    if len(sample) > 1:
        draws = np.random.RandomState(0).randint(len(sample), size=(RESAMPLES, len(sample)))
        low, high = np.percentile(statistic(sample[draws], axis=1), [2.5, 97.5]).tolist()
    return {"value": float(statistic(sample)), "low": low, "high": high, "n": len(sample)}


def paired_difference(ours: Mapping[str, float], theirs: Mapping[str, float]) -> Facts | None:
    """Ours minus theirs, on the cases that both have."""
    differences = [ours[case] - theirs[case] for case in sorted(ours.keys() & theirs.keys())]
    return bootstrap(differences) if differences else None


def cautious_interval(values: Sequence[float]) -> tuple[float, float]:
    """Of the mean, for decisions: on each side the wider of Student's interval and the studentized bootstrap's.

    A small sample tends to lack the rare large losses of a skewed score. All intervals then fall short of their level,
    percentiles most of all, so the level is set well above the 95% that it has to deliver.
    """
    from scipy.special import stdtrit

    sample, tail = np.asarray(values, dtype=float), (1 - CAUTIOUS_LEVEL) / 2
    count, mean = len(sample), sample.mean()
    drawn = (sample - mean)[np.random.RandomState(0).randint(count, size=(RESAMPLES, count))]
    pivots = drawn.mean(axis=1) / np.maximum(drawn.std(axis=1, ddof=1), np.finfo(float).eps) * np.sqrt(count)
    below, above = np.maximum(np.quantile(pivots, [1 - tail, tail]) * [1, -1], stdtrit(count - 1, 1 - tail))
    error = sample.std(ddof=1) / np.sqrt(count)
    return float(mean - below * error), float(mean + above * error)


def direction(differences: Sequence[float]) -> int:
    """1 for a clear gain, -1 for a clear loss, and 0 where the cases do not tell."""
    if len(differences) < MIN_CASES:
        return 0
    low, high = cautious_interval(differences)
    return (low > 0) - (high < 0)


def jackknife(value: float, without: Sequence[float], cases: int) -> Facts:
    """For a score of a whole set. `without` holds that score with each group of cases left out in turn."""
    if not (groups := len(without)):
        return {"value": value, "low": None, "high": None, "n": cases}
    from scipy.special import stdtrit

    margin = float(stdtrit(groups - 1, 0.975) * np.sqrt((groups - 1) * np.var(without)))
    return {"value": value, "low": value - margin, "high": value + margin, "n": cases}
