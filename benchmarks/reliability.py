"""Do the intervals hold the truth, and does the report know when they don't?

Usage: python benchmarks/reliability.py [tabular] [thermal] [neural] [discrete] [continuous]
"""

import sys
from collections import Counter
from functools import partial

import numpy as np
import sweeps

import ope
from ope.envs import TabularMDP, Thermal, thermal_behavior, thermal_controller

SEED = 1000  # not a seed that any default was chosen on


def truth_of(env, target, gamma, horizon, rollouts=2000):
    """The value, and the half-width of its own 95% interval."""
    if isinstance(env, TabularMDP):
        return env.value(target, gamma, horizon), 0
    estimate = ope.rollout(env, target, gamma, horizon, rollouts, seed=99)
    return estimate.value, 2 * estimate.standard_error


def coverage(label, env, behavior, target, gamma, estimators, episodes=400, logs=200):
    truth, _ = truth_of(env, target, gamma, ope.collect(env, behavior).horizon, 100_000)

    def experiment(log):
        estimates = {name: estimator(log, target, gamma) for name, estimator in estimators.items()}
        return {name: (estimate.value, *estimate.interval()) for name, estimate in estimates.items()}

    cells = []
    for name, results in ope.repeat(experiment, env, behavior, episodes, logs, SEED).items():
        values, low, high = results.T
        error = np.sqrt(np.mean((values / truth - 1) ** 2))
        cells.append(f"{name} {np.mean((low <= truth) & (truth <= high)):.1%} ({error:.1%})")
    print(f"| {label} | {logs} | {' | '.join(cells)} |", flush=True)


def estimators(**model):
    fitted = {"FQE": ope.fqe, "DR": ope.doubly_robust, "DualDICE": ope.dual_dice}
    return {"IS": ope.importance_sampling} | {name: partial(f, **model) for name, f in fitted.items()}


def tabular():
    mdp, behavior, target = ope.envs.two_state(time_limit=4)
    coverage("Two states, 4 steps", mdp, behavior, target, 0.9, estimators())
    mdp, behavior = ope.envs.random_mdp(30, 4, 7, 20, terminal_states=2), ope.envs.random_policy(30, 4, 7)
    target = ope.TabularPolicy(0.7 * behavior.table + 0.3 * ope.envs.random_policy(30, 4, 8).table)
    coverage("Random MDP, 30 states, 20 steps", mdp, behavior, target, 0.95, estimators())


def thermal():
    target = ope.GaussianPolicy(lambda observations: 1.1 * thermal_controller(observations), 0.295)
    coverage("Thermal, linear model", Thermal(), thermal_behavior, target, 0.99, estimators(model="linear"))


def neural():
    target = ope.DeterministicPolicy(thermal_controller)
    models = {model: partial(ope.fqe, model=model) for model in ("neural", "linear")}
    coverage("Thermal, noiseless target", Thermal(), thermal_behavior, target, 0.99, models, logs=40)


def verdicts(sweep, seeds):
    """The truth is far outside an interval if it is over twice the half-width from the estimate."""
    counts = Counter()
    for seed in range(SEED, SEED + seeds):
        for env, behavior, episodes, gamma, targets in sweep(seed):
            log = ope.collect(env, behavior, episodes, seed)
            for name, finding in ope.evaluate(log, targets, gamma).items():
                truth, slack = truth_of(env, targets[name], gamma, log.horizon)
                low, high = finding.estimate.interval()
                far = not abs(finding.estimate.value - truth) <= high - low + slack + 1e-9
                near, flagged = name.startswith("near"), finding.verdict == "unreliable"
                counts.update(targets=1, far=far, caught=far and flagged, near=near, alarms=near and flagged)
                if (far and not flagged) or (near and flagged):
                    print(f"Wrong call: {name}, truth {truth:.4g}. {finding.estimate}", file=sys.stderr)
    line = "{targets} targets | {caught} of {far} far off | {alarms} of {near} well covered |"
    print(f"| {sweep.__name__} |", line.format_map(counts), flush=True)


if __name__ == "__main__":
    parts = {"tabular": tabular, "thermal": thermal, "neural": neural}
    parts |= {
        "discrete": partial(verdicts, sweeps.discrete, 20),
        "continuous": partial(verdicts, sweeps.continuous, 3),
    }
    for name in sys.argv[1:] or parts:
        parts[name]()
