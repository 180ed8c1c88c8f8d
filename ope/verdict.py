"""From several estimates of one policy to a verdict in plain words (chapter 9).

First, can the log answer at all? Then, do the estimates that can be trusted agree? Only then is the policy
compared with the behavior policy.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import combinations

from ope.coverage import Coverage
from ope.estimate import Estimate, difference
from ope.formatting import listing, rounded

FQE, DICE, DM, IS, DR = ESTIMATORS = "FQE", "DualDICE", "Direct method", "IS", "DR"
BETTER, WORSE, UNCLEAR, UNRELIABLE = "better", "worse", "can't tell", "unreliable"

MOST_UNSUPPORTED = 0.2  # of the target's steps, before a model's answer is a guess
MOST_BLIND = 0.01  # of them that may follow actions which the behavior policy avoids
FEWEST_STEPS = 30  # that a model's answer may effectively rest on
FEWEST_EPISODES = 3  # effective ones, for DR to count against FQE
WIDEST = 3  # times FQE's interval, before DR's is too wide to lead
CLOSER = "Log some episodes that go where this policy goes, or move it closer to the behavior policy."
DISAGREEMENT = (
    "Find out which is wrong. Look for state that the observations leave out, for wrong probabilities, "
    "and for a model that is too simple."
)


@dataclass(frozen=True)
class Evidence:
    """What the estimators said about one policy."""

    estimates: Mapping[str, Estimate]
    copies: frozenset[str]  # the estimators whose calculation is FQE's
    left_out: Mapping[str, str]  # and why
    episodes: int

    @property
    def coverage(self) -> Coverage:
        """The worst that any model found. A simulator follows the target further than FQE can."""
        found = (getattr(estimate, "coverage", Coverage()) for estimate in self.estimates.values())
        return max(found)

    @property
    def effective_sample_size(self) -> float:
        """Of the importance weights, in episodes. NaN if there are none."""
        return getattr(self.estimates.get(DR) or self.estimates.get(IS), "effective_sample_size", math.nan)

    def objection(self, name: str) -> str:
        """Why an estimate is no basis for a decision, if it isn't."""
        estimate, coverage = self.estimates[name], self.coverage
        if name in self.copies:
            return "It is the same calculation as FQE, so it confirms nothing."
        if name in (IS, DR):
            return " ".join(estimate.warnings)
        if math.isfinite(estimate.value) and coverage.unsupported > MOST_UNSUPPORTED:
            return f"{coverage.unsupported:.0%} of the estimate rests on {coverage.cause}."
        own = getattr(estimate, "coverage", Coverage()).warnings
        if others := [warning for warning in estimate.warnings if warning not in own]:
            return " ".join(others)
        steps = getattr(self.estimates[DICE], "effective_sample_size", math.inf)
        return f"The estimate rests, in effect, on {steps:.1f} logged steps." if steps < FEWEST_STEPS else ""


@dataclass(frozen=True)
class Finding(Evidence):
    """The evidence, and what follows from it."""

    estimator: str  # the one that the verdict rests on
    gain: Estimate  # over the behavior policy
    verdict: str
    reason: str
    next_step: str

    @property
    def estimate(self) -> Estimate:
        return self.estimates[self.estimator]


def judge(evidence: Evidence, baseline: Estimate, spread: float, level: float, candidates: int) -> Finding:
    """spread: the range of the logged returns. candidates: the policies that share the chance of an error."""
    # An outcome with a chance of 1 in n may well be missing from n episodes, however alike they look.
    floor = spread / evidence.episodes
    widened = {
        name: replace(e, standard_error=floor) if e.standard_error < floor else e
        for name, e in evidence.estimates.items()
    }
    evidence = replace(evidence, estimates=widened)
    trusted = {name: e for name, e in evidence.estimates.items() if not evidence.objection(name)}
    lead = _lead(trusted, level)
    gain = difference(evidence.estimates[lead], baseline)
    words = _doubt(evidence, trusted, lead, spread, level) or _comparison(
        gain, lead, trusted, evidence.episodes, 1 - (1 - level) / candidates
    )
    return Finding(
        **vars(evidence), estimator=lead, gain=gain, verdict=words[0], reason=words[1], next_step=words[2]
    )


def _lead(trusted: Mapping[str, Estimate], level: float) -> str:
    """DR survives a wrong model, so it leads unless it is far noisier than FQE and has nothing against it."""
    if DR in trusted and FQE in trusted:
        low, high = trusted[DR].interval(level)
        noisy = trusted[DR].standard_error > WIDEST * trusted[FQE].standard_error
        return FQE if noisy and low <= trusted[FQE].value <= high else DR
    return next((name for name in (DR, FQE, IS) if name in trusted), FQE)


def _doubt(
    evidence: Evidence, trusted: Mapping[str, Estimate], lead: str, spread: float, level: float
) -> tuple[str, str, str] | None:
    blind = max(getattr(e, "coverage", Coverage()).blind for e in evidence.estimates.values())
    low, high = evidence.estimates[lead].interval(level)
    if lead not in trusted:
        return UNRELIABLE, evidence.objection(FQE), CLOSER
    if blind > MOST_BLIND or blind * spread > (high - low) / 2:
        reason = (
            f"{blind:.1%} of the estimate rests on actions that the behavior policy avoids in those states."
        )
        return UNRELIABLE, reason, "Log those actions, or keep the policy to the ones that were logged."
    ranges = {name: estimate.interval(level) for name, estimate in trusted.items()}
    pairs = [(one, ranges[one], other, ranges[other]) for one, other in combinations(trusted, 2)]
    if lead == FQE and DR in evidence.estimates and evidence.effective_sample_size >= FEWEST_EPISODES:
        # Too few episodes to give a value can still refute one.
        pairs.append((FQE, (trusted[FQE].value,) * 2, DR, evidence.estimates[DR].interval(0.99)))
    for one, (a_low, a_high), other, (b_low, b_high) in pairs:
        a, b = evidence.estimates[one].value, evidence.estimates[other].value
        if max(a_low, b_low) - min(a_high, b_high) > 1e-6 * max(abs(a), abs(b)):
            first, second = rounded([a, b], a - b)
            return (
                UNRELIABLE,
                f"{one} says {first} and {other} says {second}: too far apart for luck.",
                DISAGREEMENT,
            )
    return None


def _comparison(
    gain: Estimate, lead: str, trusted: Mapping[str, Estimate], episodes: int, level: float
) -> tuple[str, str, str]:
    low, high = gain.interval(level)
    value, least, most = rounded([gain.value, low, high], high - low)
    others = [name for name in trusted if name != lead]
    reason = f"{lead} puts its gain over the behavior policy at {value}, between {least} and {most}. "
    reason += (
        f"That is consistent with {listing(others)}." if others else "No other calculation could check it."
    )
    if low > 0:
        return (
            BETTER,
            reason,
            "Confirm it on fresh episodes, and then try it in a shadow run or a limited rollout.",
        )
    if high < 0:
        return WORSE, reason, "Keep the behavior policy."
    needed = episodes * ((high - low) / gain.value) ** 2 if gain.value else math.inf
    if needed <= 100 * episodes:
        return (
            UNCLEAR,
            reason,
            f"Log more: about {float(f'{needed:.1g}'):,.0f} episodes would settle a gain of that size.",
        )
    return UNCLEAR, reason, "If a gain or a loss within that range would matter, log more episodes."
