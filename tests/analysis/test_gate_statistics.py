"""The gate's statistics, on a clock that is made up."""

from collections import Counter
from math import exp, log
from random import Random

import pytest
from scipy import stats

from benchpy.analysis.decision import DEFAULT_MAX_PAIRS, SCREENING_PAIRS, Decision, decide, pursue
from benchpy.analysis.ratios import Estimate, estimate
from benchpy.model.comparison import Change
from benchpy.model.settings import Settings
from benchpy.runner.interleaving import interleave, log_ratio, undisturbed_mean
from benchpy.runner.sampling import planned_turns


def heavy_tailed(rng, median_error):
    """Student's t with three degrees of freedom, and now and then a pair that is far off."""
    t = rng.gauss(0, 1) / (rng.gammavariate(1.5, 2) / 3) ** 0.5
    return t * median_error / 0.765 + (rng.uniform(-0.7, 0.7) if rng.random() < 0.02 else 0)


def gate(rng, ratios, errors=None, **options):
    """Pairs err by 1 to 3% in the median, and by 4 to 8% for a tenth of the problems."""
    errors = errors or [
        rng.uniform(0.04, 0.08) if rng.random() < 0.1 else rng.uniform(0.01, 0.03) for _ in ratios
    ]

    def draw(problems):
        return {p: log(ratios[p]) + heavy_tailed(rng, errors[p]) for p in problems}

    return decide(dict.fromkeys(range(len(ratios)), 5), draw, **options)


def verdicts(decisions):
    return Counter(decision.verdict for decision in decisions.values())


def test_equal_libraries_raise_no_alarm_and_take_few_pairs():
    rng = Random(1)
    decisions = [d for _ in range(40) for d in gate(rng, [1] * 100).values()]
    counts = Counter(decision.verdict for decision in decisions)
    assert not counts["regressed"] and not counts["improved"]
    assert counts["inconclusive"] < 0.03 * len(decisions)
    assert sum(decision.pairs for decision in decisions) < 7 * len(decisions)


@pytest.mark.parametrize(("ratio", "least"), [(1.1, 0.9), (1.2, 0.99)])
@pytest.mark.parametrize("slowed", [1, 50])
def test_slowdowns_are_caught(ratio, least, slowed):
    rng, runs = Random(2), 100 if slowed == 1 else 10
    found = [gate(rng, [ratio] * slowed + [1] * (100 - slowed)) for _ in range(runs)]
    caught = sum(d[problem].verdict == "regressed" for d in found for problem in range(slowed))
    assert caught >= least * slowed * runs
    assert caught == sum(verdicts(decisions)["regressed"] for decisions in found)


def test_alarms_stay_rare_where_every_problem_is_at_the_threshold():
    rng = Random(3)
    assert sum(verdicts(gate(rng, [1.05] * 20))["regressed"] > 0 for _ in range(60)) <= 6


def test_verdicts_agree_with_their_intervals():
    rng = Random(4)
    decisions = gate(rng, [rng.uniform(0.8, 1.2) for _ in range(300)])
    assert len(verdicts(decisions)) == 4
    for verdict, found, _ in decisions.values():
        assert (verdict == "regressed") == (found.low > 1.05)
        assert (verdict in ("unchanged", "improved")) == (found.high < 1.05)
        assert verdict != "improved" or found.high < 1 / 1.05


def test_noise_is_inconclusive_and_patience_spends_every_pair():
    decisions = gate(Random(5), [1] * 40, [0.8] * 10 + [0.001] * 30, patient=True)
    vague = [d for d in decisions.values() if d.verdict == "inconclusive"]
    assert len(vague) >= 5 and {d.pairs for d in vague} == {DEFAULT_MAX_PAIRS}


def test_screening_alone_never_shows_a_change_and_lost_problems_get_no_verdict():
    values = iter([0.5] * SCREENING_PAIRS + [0.0] * 100)
    decisions = decide({0: 5, 1: 5}, lambda problems: {0: next(values)})
    assert {p: d.verdict for p, d in decisions.items()} == {0: "unchanged"}


def test_each_problem_has_its_own_threshold():
    decisions = decide({0: 5, 1: 15}, lambda problems: dict.fromkeys(problems, log(1.1)))
    assert [decisions[p].verdict for p in (0, 1)] == ["regressed", "unchanged"]


def pursued(sample, problems):
    earlier = {problem: [sample() for _ in range(SCREENING_PAIRS)] for problem in range(problems)}
    pairs = []

    def draw(asked):
        pairs.append(asked)
        return {problem: sample() for problem in asked}

    return pursue(dict.fromkeys(earlier, 5), earlier, draw), len(pairs)


@pytest.mark.parametrize("error", [0.02, 0.3])
def test_a_noisy_mean_is_soon_let_go_and_blocks_nothing(error):
    rng = Random(8)
    runs = [pursued(lambda: heavy_tailed(rng, error), 100) for _ in range(40)]
    assert sum(any(d.shows_slowdown(5) for d in found.values()) for found, _ in runs) <= 1
    assert sum(pairs for _, pairs in runs) < 40 * (8 if error < 0.1 else 45)


@pytest.mark.parametrize(("seen", "least"), [(1, 100), (0.6, 80)])
def test_slow_calls_are_caught_even_if_not_every_pair_meets_one(seen, least):
    rng = Random(9)

    def sample():
        return heavy_tailed(rng, 0.02) + (log(2) if rng.random() < seen else 0)

    assert sum(verdicts(pursued(sample, 1)[0])["regressed"] for _ in range(100)) >= least


def test_a_slower_mean_is_pursued_although_its_first_samples_were_unlucky():
    earlier = {0: [log(1.1), log(1.1), log(0.92)]}
    decisions = pursue({0: 5}, earlier, lambda problems: dict.fromkeys(problems, log(1.1)))
    assert decisions[0].verdict == "regressed"


@pytest.mark.parametrize(
    ("ratio", "low", "blocks"), [(1.5, 1.02, True), (1.5, 0.9, False), (1.06, 1.02, False)]
)
def test_a_sure_and_large_slowdown_blocks_although_it_is_inconclusive(ratio, low, blocks):
    decision = Decision(Change.INCONCLUSIVE, Estimate(ratio, low, 2, 0.99), DEFAULT_MAX_PAIRS)
    assert decision.shows_slowdown(5) == blocks


def test_a_mean_counts_the_slow_calls_of_the_library_and_not_those_of_a_neighbour():
    own, neighbours = [100, 100, 100, 500], [100, 100, 100, 3700]
    assert undisturbed_mean([own, neighbours], [0, 0.9]) == 200
    assert undisturbed_mean([neighbours], [0.9]) == pytest.approx(100)


def test_intervals_cover_the_truth():
    rng = Random(6)
    for count in (3, 6, 21):
        found = [estimate([heavy_tailed(rng, 0.02) for _ in range(count)]) for _ in range(1000)]
        assert 0.86 < sum(e.low < 1 < e.high for e in found) / 1000 < 0.96
    values = [0.1, 0.3, 0.2, 0.25]
    expected = stats.ttest_1samp(values, 0).confidence_interval(0.9)
    assert estimate(values)[1:3] == pytest.approx([exp(expected.low), exp(expected.high)])


class Machine:
    """Its speed drifts, and a share of the batches lose the core."""

    def __init__(self, rng, disturbed):
        self.rng, self.disturbed, self.speed, self.order = rng, disturbed, 1.0, []

    def sampler(self, nanoseconds):
        def sample(ms, runs):
            self.order.append(nanoseconds)
            self.speed *= exp(self.rng.gauss(0, 0.01))
            delay = self.rng.uniform(1e5, 8e6) * (self.rng.random() < self.disturbed)
            return [int(nanoseconds * self.speed + delay)] * runs

        return sample


@pytest.mark.parametrize("disturbed", [0, 0.5])
def test_turns_cancel_drift_and_disturbances(disturbed):
    rng, errors, orders = Random(7), [], set()
    for _ in range(200):
        machine = Machine(rng, disturbed)
        base, new = interleave([machine.sampler(100_000), machine.sampler(110_000)], rng)
        errors.append(abs(log_ratio(base, new) - log(1.1)))
        orders.add(tuple(machine.order[:8]))
    assert sorted(errors)[180] < 0.04
    assert len(orders) == 16


@pytest.mark.parametrize("total", [3, 7, 100])
def test_a_fixed_number_of_runs_is_shared_out_exactly(total):
    plans = planned_turns(Settings(fix_times_per_prb=total), 3)
    assert all(plans) and sum(runs for plan in plans for _, runs in plan) == total
