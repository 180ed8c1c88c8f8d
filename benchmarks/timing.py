"""How the time of each public call grows with the log.

Usage: python benchmarks/timing.py [tabular] [continuous]
"""

import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

import ope
from ope.envs import Thermal, random_mdp, random_policy, thermal_behavior, thermal_controller

SCRIPT = Path(__file__).resolve().parent.parent / "fqe.py"
TARGET = ope.TabularPolicy(0.9 * random_policy(50, 4).table + 0.1 * random_policy(50, 4, seed=1).table)


def fastest(function, *arguments, repeats=9, **options):
    """The least of several timings, in seconds, and the result. A slow call is repeated less."""
    times = []
    while len(times) < repeats and sum(times) < 4:
        start = time.perf_counter()
        result = function(*arguments, **options)
        times.append(time.perf_counter() - start)
    return min(times), result


def uncached(estimator):
    """The estimator on a log that has cached nothing, so that a repeat is timed like a first call."""
    return lambda log, *arguments, **options: estimator(replace(log), *arguments, **options)


def tabular_problem(episodes, steps):
    """A log, a target that is close to its behavior, and the target's exact Q."""
    mdp = random_mdp(50, 4, time_limit=steps)
    return ope.collect(mdp, random_policy(50, 4), episodes), TARGET, mdp.q_values(TARGET, 0.99)


def lopsided(log):
    """The same rows as one episode of half of them, followed by episodes of two steps."""
    rows = np.arange(len(log))
    ends = (rows % 2 == 1) & (rows >= len(log) // 2 - 1)
    return ope.Log.from_arrays(
        log.observations, log.actions, log.rewards, ends, 0 * ends, None, log.probabilities
    )


def table(logs, calls):
    print(f"\n| Call | {' | '.join(logs)} |\n|{'---|' * (len(logs) + 1)}")
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder) / f"{number}.csv" for number in range(len(logs))]
        for log, path in zip(logs.values(), paths, strict=True):
            log.to_frame().to_csv(path, index=False)
        for name, call in calls.items():
            times = [
                fastest(uncached(call), *given, repeats=3)[0]
                for given in zip(logs.values(), paths, strict=True)
            ]
            cells = (
                f"{1000 * t:.2g} ms" if t < 0.0995 else f"{t:.3g} s" if t >= 1 else f"{t:.2f} s"
                for t in times
            )
            print(f"| {name} | {' | '.join(cells)} |", flush=True)


def script(_, path):
    subprocess.run([sys.executable, SCRIPT, "--log", path], cwd=path.parent, check=True, capture_output=True)


def on_log(function, *arguments, bootstrap=False, **options):
    def call(log, _):
        result = function(log, *arguments, **options)
        return result.interval(method="bootstrap", resamples=200) if bootstrap else result

    return call


def common(target):
    question = target, 0.99
    return {
        "`read_log`, CSV": lambda _, path: ope.read_log(path),
        "`importance_sampling`": on_log(ope.importance_sampling, *question),
        "`fqe`": on_log(ope.fqe, *question),
        "`dual_dice`": on_log(ope.dual_dice, *question),
        "`direct_method`": on_log(ope.direct_method, *question),
        "`doubly_robust`": on_log(ope.doubly_robust, *question),
        "`clone`": on_log(ope.clone),
        "`evaluate`, one policy": on_log(ope.evaluate, *question),
        "`fqe.py --log`, whole process": script,
    }


def tabular():
    logs = {f"{100 * n:,} steps": tabular_problem(n, 100)[0] for n in (10, 10_000, 100_000)}
    logs["1,000,000, lopsided"] = lopsided(logs["1,000,000 steps"])
    normalized = on_log(ope.importance_sampling, TARGET, 0.99, self_normalize=True, bootstrap=True)
    more = {
        "Self-normalized IS, 200 resamples": normalized,
        "`fqe`, 200 resamples": on_log(ope.fqe, TARGET, 0.99, bootstrap=True),
    }
    table(logs, common(TARGET) | more)


def continuous():
    logs = {f"{50 * n:,} steps": ope.collect(Thermal(50), thermal_behavior, n) for n in (40, 1000, 20_000)}
    target = ope.GaussianPolicy(thermal_controller, 0.28)
    more = {
        "`fqe`, linear": on_log(ope.fqe, target, 0.99, model="linear"),
        "`fqe`, 200 resamples": on_log(ope.fqe, target, 0.99, bootstrap=True),
        "`regularized_dice`": on_log(ope.regularized_dice, target, 0.99),
        "`collect`": lambda log, _: ope.collect(Thermal(50), thermal_behavior, log.episodes),
        "`rollout`": lambda log, _: ope.rollout(Thermal(), target, 0.99, 50, log.episodes),
    }
    table(logs, common(target) | more)


if __name__ == "__main__":
    command = [sys.executable, "-c", "import ope"]
    print(f"`import ope`, whole process: {fastest(subprocess.run, command, check=True)[0]:.2f} s")
    for name in sys.argv[1:] or ["tabular", "continuous"]:
        {"tabular": tabular, "continuous": continuous}[name]()
