"""Fitted Q evaluation (chapter 3).

Q_(k+1) = regression of r + gamma E[Q_k(s', a')] on (s, a), with a' from the target, and Q_0 = 0.
J = the mean of E[Q_horizon(s_0, a_0)] over the initial states.
"""

import math
from dataclasses import dataclass

import numpy as np

from ope.arrays import Array, is_integer, one_blas_thread
from ope.coverage import coverage_warnings
from ope.estimate import Estimate, standard_error
from ope.log import Log
from ope.models.dense import Features
from ope.models.fit import Breakdown, Fit, QFunction
from ope.models.linear import fit_linear
from ope.models.tabular import fit_tabular
from ope.policies import Policy
from ope.question import align, check_question, discounted_steps

MODELS = ("auto", "tabular", "linear", "neural")


@dataclass(frozen=True, repr=False)
class FittedEstimate(Estimate):
    """An estimate that comes with its Q-function."""

    q: QFunction | None = None
    history: tuple[float, ...] = ()  # the estimate after each round of training, for the neural model
    unsupported: float = 0.0  # the share of the target's steps on which the log has no evidence


@one_blas_thread()
def fqe(
    log: Log,
    policy: Policy,
    gamma: float,
    horizon: float | None = None,
    model: str = "auto",
    seed: int = 0,
    *,
    features: Features | None = None,
    device: str = "cpu",
) -> FittedEstimate:
    """Estimate J by fitting the target's Q-function to the log. Behavior probabilities are not needed.

    horizon: None for the log's own (`log.horizon`), a number of steps, or math.inf.
    model: "auto" is tabular for integer observations and actions, and otherwise neural.
    features: for the linear model, a function (observations, actions) -> [n, p] to replace the quadratic.
    """
    horizon = check_question(gamma, horizon, log)
    log, policy = align(log, policy)
    model = choose_model(log, model, features)
    method = f"FQE ({model})"
    try:
        fit = fit_q(log, policy, gamma, horizon, model, np.random.default_rng(seed), features, device)
    except Breakdown as reason:
        return FittedEstimate.failed(method, gamma, horizon, str(reason))

    _, error, unsupported, warnings = assess(fit, log)
    value = float(np.mean(fit.candidates or [fit.q.solution.value]))
    return FittedEstimate(
        method, value, gamma, horizon, error, log.episodes - 1, warnings, fit.q, fit.history, unsupported
    )


def assess(fit: Fit, log: Log) -> tuple[Array, float, float, tuple[str, ...]]:
    """Each step's share in J [n], the standard error, the share of J that is a guess, and the warnings."""
    solution = fit.q.solution
    influence, shares = solution.influence(fit.design, log)
    error = math.hypot(standard_error(influence), np.std(fit.candidates or [0]))
    unsupported = fit.unsupported(shares)
    beyond = _range_warnings(log, solution.value, error, solution.gamma, solution.horizon)
    return shares, error, unsupported, fit.warnings + (coverage_warnings(unsupported) or beyond)


def _range_warnings(log: Log, value: float, error: float, gamma: float, horizon: float) -> tuple[str, ...]:
    """Whether J is clearly beyond what the best or worst logged reward would add up to."""
    steps = [discounted_steps(gamma, horizon), *([1] if log.terminations.any() else [])]
    if math.isinf(steps[0]):
        return ()
    totals = np.outer([log.rewards.min(), log.rewards.max()], steps)
    slack = 2 * error + 0.02 * np.abs(totals).max()
    if totals.min() - slack <= value <= totals.max() + slack:
        return ()
    return (
        f"The logged rewards can only add up to between {totals.min():.4g} and {totals.max():.4g}, so this "
        "estimate is an extrapolation. Compare it with another model's before you rely on it.",
    )


def choose_model(log: Log, model: str, features: Features | None = None) -> str:
    if model not in MODELS:
        raise ValueError(f"model must be one of {', '.join(MODELS)}, not {model!r}.")
    if features is not None:
        if model not in ("auto", "linear"):
            raise ValueError(f"features= is for the linear model, not the {model} one.")
        return "linear"
    if model == "auto":
        return "tabular" if is_integer(log.observations) and is_integer(log.actions) else "neural"
    return model


def fit_q(
    log: Log,
    policy: Policy,
    gamma: float,
    horizon: float,
    model: str,
    rng: np.random.Generator,
    features: Features | None = None,
    device: str = "cpu",
) -> Fit:
    """Fit the chosen model to a log and a question that have been checked."""
    if model == "tabular":
        return fit_tabular(log, policy, gamma, horizon, rng)
    if model == "linear":
        return fit_linear(log, policy, gamma, horizon, rng, features)
    from ope.models.neural import fit_neural

    return fit_neural(log, policy, gamma, horizon, rng, device)
