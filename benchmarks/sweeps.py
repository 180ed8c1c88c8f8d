"""Logs and targets, from well covered to hopeless, on which to try the report's verdicts.

Each sweep yields (environment, behavior, episodes, gamma, {name: target}). A name that starts with "near"
marks a well-covered target: one that mostly does what the behavior policy often does, in the same states.
"""

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Discrete
from tasks import balance, sloppy, swing_up

import ope
from ope.envs import TabularMDP, Thermal, random_mdp, random_policy
from ope.envs.batch import BatchEnv
from ope.envs.thermal import SETPOINT


def toward(behavior, far, near=0.1):
    """Mixtures of two policies. Those with a share of `far` up to `near` are well covered."""
    return {
        f"{'near ' * (x <= near)}{x}": ope.TabularPolicy((1 - x) * behavior.table + x * far.table)
        for x in (0, 0.1, 0.3, 0.6, 0.9, 1)
    }


def corridor(length):
    """Action 1 moves on, and action 0 goes back to the start. The far end pays, and the start a little."""
    moves = np.stack([np.zeros(length, dtype=int), np.minimum(np.arange(length) + 1, length - 1)], axis=1)
    rewards = np.zeros((length, 2))
    rewards[:, 0], rewards[-1, 1] = 0.1, 1
    return TabularMDP(
        0.9 * np.eye(length)[moves] + 0.1 * np.eye(length)[:, None], rewards, np.eye(length)[0], time_limit=40
    )


def discrete(seed):
    rng = np.random.default_rng(seed)
    for rarity in (0.2, 0.02, 0.002, 0):  # the behavior's chance of the action that the far target takes
        plain = random_mdp(20, 3, seed)
        rewards = plain.rewards[:, :, None] + rng.normal(0, 0.5, (20, 3, 20)) + [[0], [0], [rng.normal()]]
        mdp = TabularMDP(plain.transitions, rewards, plain.initial, time_limit=20)
        usual = np.c_[random_policy(20, 2, seed).table * (1 - rarity), np.full(20, rarity)]
        behavior, far = ope.TabularPolicy(usual), ope.TabularPolicy(np.eye(3)[[2] * 20])
        yield mdp, behavior, 200, 0.95, toward(behavior, far, near=0.3 if rarity > 0.1 else 0)
    for length in (5, 10, 20):
        behavior = ope.TabularPolicy([[0.5, 0.5]] * length)
        yield corridor(length), behavior, 200, 0.95, toward(behavior, ope.TabularPolicy([[0, 1]] * length))
    for noise in (0.7, 0.1):
        mdp, behavior, _ = ope.envs.grid(time_limit=100, behavior_noise=noise)
        away = ope.TabularPolicy(np.eye(4)[2 + rng.integers(2, size=100)])
        yield mdp, behavior, 200, 0.98, toward(behavior, away, near=0.1 if noise > 0.5 else 0)
    for episodes in (200, 2000):  # here the model is wrong, however well the log covers the target
        mdp, behavior, target = ope.envs.model_fail()
        yield mdp, behavior, episodes, 1, toward(behavior, target, near=-1)


class Ledge(BatchEnv):
    """A walker earns more the further right it stands, up to a ledge that the behavior seldom nears."""

    def __init__(self, discrete, edge):
        self.time_limit, self.discrete, self.edge = 60, discrete, edge
        self.observation_space = Box(-9, 9, (1,), np.float64)
        self.action_space = Discrete(2) if discrete else Box(-9, 9, (1,), np.float64)

    def start(self, episodes, rng):
        return rng.normal(0, 0.1, (episodes, 1))

    def advance(self, states, actions, rng):
        pushes = 2 * actions[:, None] - 1 if self.discrete else actions
        states = 0.95 * states + 0.1 * pushes + rng.normal(0, 0.03, states.shape)
        rewards = states - 8 * (states - self.edge).clip(min=0)
        return states, rewards[:, 0], np.zeros(len(states), dtype=bool)

    def observe(self, states):
        return states


def continuous(seed):
    exact, noisy = ope.DeterministicPolicy, ope.GaussianPolicy
    rng = np.random.default_rng(seed)
    stretch = rng.uniform(0.8, 1.2)  # so that each seed has targets of its own

    def controller(gain=2, offset=0):
        return lambda observations: (gain * (SETPOINT - observations[:, :2]) + stretch * offset).clip(-1, 1)

    targets = {
        "near": exact(controller()),
        "near, noisy": noisy(controller(), 0.27),
        "near, gain 3": exact(controller(3)),
    }
    targets |= {f"offset {x}": exact(controller(offset=x)) for x in (0.3, 0.6, 1, -0.8)}
    targets |= {f"gain {x}": exact(controller(stretch * x)) for x in (-1.5, -3, 20)}
    yield Thermal(), noisy(controller(), 0.3), 200, 0.99, targets

    def push(force):
        return lambda observations: np.full((len(observations), 1), stretch * force)

    targets = {"near": exact(push(0.1)), "near, noisy": noisy(push(0.1), 1)}
    targets |= {f"push {x}": exact(push(x)) for x in (0.4, 0.7, 1, 2)}
    targets |= {f"noisy push {x}": noisy(push(x), 1) for x in (0.5, 0.8)}
    yield Ledge(False, rng.uniform(0.9, 1.3)), noisy(push(0), 1), 400, 0.99, targets

    def coin(p):
        return ope.CategoricalPolicy(lambda observations: np.tile([1 - p, p], (len(observations), 1)))

    targets = {"near": coin(0.55)} | {f"coin {p}": coin(p) for p in (0.7, 0.8, 0.9, 1)}
    yield Ledge(True, rng.uniform(0.9, 1.3)), coin(0.5), 400, 0.99, targets

    def weakened(factor):
        return exact(lambda observations: factor * swing_up(observations))

    targets = {"near": exact(swing_up), "near, noisy": noisy(swing_up, 0.45)}
    targets |= {f"strength {x}": weakened(stretch * x) for x in (0.5, 0.25, 0, -1)}
    yield gymnasium.make("Pendulum-v1"), noisy(swing_up, 0.5), 200, 0.99, targets

    targets = {"near": sloppy(balance, 2, 0.6), "greedy": exact(balance), "random": sloppy(balance, 2, 1)}
    yield gymnasium.make("CartPole-v1"), sloppy(balance, 2, 0.7), 400, 0.99, targets
