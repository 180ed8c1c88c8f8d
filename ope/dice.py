"""DualDICE in closed form (chapters 5 and 6).

min over Q, max over zeta, of (1 - gamma) E0[Q] + E[zeta (gamma Q(s', a') - Q(s, a)) - zeta^2 / 2]

At the saddle point, zeta = d_target / d_log, and J = E[zeta r] / (1 - gamma). With Q = F w and zeta = F u,
the gradient in w vanishes where (F - gamma G)' F u / N = (1 - gamma) E0[G]. That is FQE's linear system,
transposed. So the Bellman engine solves it, and the two give the same J from the same features.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from ope.arrays import Array, one_blas_thread
from ope.estimate import Estimate, effective_sample_size
from ope.fitted_q import assess, choose_model, fit_q
from ope.log import Log
from ope.models.dense import Features
from ope.models.fit import Breakdown, QFunction
from ope.policies import Policy
from ope.question import align, check_question, discounted_steps


@dataclass(frozen=True, repr=False)
class RatioEstimate(Estimate):
    """An estimate that reweights single steps: value = scale * mean(ratios * log.rewards)."""

    ratios: Array | None = None  # [n] d_target / d_log at each logged step
    ratio: Callable[[ArrayLike, ArrayLike], Array] | None = None  # the same, for any observations and actions
    scale: float = math.nan  # the horizon's discounted steps: 1 / (1 - gamma) if it is infinite
    effective_sample_size: float = math.nan  # in steps, not episodes


def occupancy_ratios(shares: Array, gamma: float, horizon: float) -> tuple[Array, float]:
    """The ratios [n] and their scale, from each step's share in J.

    Episodes that terminate leave the occupancy short of 1. Only without a discount or a horizon, where
    nothing else is finite, is it their expected length that serves.
    """
    steps = discounted_steps(gamma, horizon)
    scale = steps if steps < math.inf else float(shares.sum())
    return shares * len(shares) / scale, scale


@one_blas_thread()
def dual_dice(
    log: Log,
    policy: Policy,
    gamma: float,
    horizon: float | None = None,
    model: str = "auto",
    seed: int = 0,
    *,
    features: Features | None = None,
    device: str = "cpu",
) -> RatioEstimate:
    """Estimate J by reweighting steps with occupancy ratios. Behavior probabilities are not needed.

    model, features: as in fqe, whose features these are. So the two do not check each other.
    """
    horizon = check_question(gamma, horizon, log)
    log, policy = align(log, policy)
    model = choose_model(log, model, features)
    method = f"DualDICE ({model})"
    try:
        fit = fit_q(log, policy, gamma, horizon, model, np.random.default_rng(seed), features, device)
    except Breakdown as reason:
        return RatioEstimate.failed(method, gamma, horizon, str(reason))

    shares, error, _, warnings = assess(fit, log)
    ratios, scale = occupancy_ratios(shares, gamma, horizon)
    ratio = partial(_read_ratio, fit.q, fit.q.solution.reward_pull * len(log) / scale)
    value = scale * float(np.mean(ratios * log.rewards))
    return RatioEstimate(
        method,
        value,
        gamma,
        horizon,
        error,
        log.episodes - 1,
        warnings,
        ratios,
        ratio,
        scale,
        effective_sample_size(ratios),
    )


def _read_ratio(q: QFunction, weights: Array, observations: ArrayLike, actions: ArrayLike) -> Array:
    """zeta = F u, read through the same features as Q."""
    observations, actions = np.asarray(observations), np.asarray(actions)
    return q.read(observations, actions, weights[:, None], np.zeros(len(actions), dtype=int))
