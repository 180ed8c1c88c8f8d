"""The log: one row per step, episodes laid end to end, validated once (docs/logs.md)."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from ope.arrays import Array, as_rows, is_integer
from ope.labels import is_text
from ope.reading.minari import minari_arrays
from ope.validation import (
    checked_flags,
    checked_names,
    checked_numbers,
    checked_probabilities,
    next_steps,
    one_per_row,
    require,
)

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False)
class Log:
    """What a behavior policy did. Build one with `from_arrays`, `ope.read_log` or `ope.collect`.

    Integer observations and actions are discrete; floating-point ones are continuous.
    Text is kept as integer codes: `action_names[actions]` and `state_names[observations]` spell it out.
    The last row of each episode is either terminated or truncated, never both.
    """

    observations: Array  # [n] or [n, d]
    actions: Array  # [n] or [n, k]
    rewards: Array  # [n]
    terminations: Array  # [n] the episode ended here, and earns nothing afterward
    truncations: Array  # [n] the record stops here, but the episode would have gone on
    next_observations: Array  # like observations; a placeholder wherever `has_next` is false
    has_next: Array  # [n]
    probabilities: Array | None  # [n] the behavior policy's probability or density of the logged action
    state_names: Array | None = None  # [states] if the observations were text
    action_names: Array | None = None  # [actions] if the actions were

    @classmethod
    def from_arrays(
        cls,
        observations: ArrayLike,
        actions: ArrayLike,
        rewards: ArrayLike,
        terminations: ArrayLike,
        truncations: ArrayLike,
        next_observations: ArrayLike | None = None,
        probabilities: ArrayLike | None = None,
        *,
        state_names: ArrayLike | None = None,
        action_names: ArrayLike | None = None,
    ) -> "Log":
        """Validate and copy flat arrays, one row per step, in the order in which the steps happened.

        A row with both flags is terminated. A last row with neither is truncated.
        A row of `next_observations` may be all NaN (or masked), for unknown.
        Observations and actions may be text, or codes that point into `state_names` and `action_names`.
        """
        if is_text(np.asarray(observations)):
            (observations, next_observations), state_names = _coded(
                "observation", observations, next_observations
            )
        if is_text(np.asarray(actions)):
            (actions, _), action_names = _coded("action", actions)
        rewards = one_per_row(rewards, "rewards", None).astype(float, copy=False)
        n = len(rewards)
        observations, actions = (
            checked_numbers(observations, "observations", n),
            checked_numbers(actions, "actions", n),
        )
        if is_integer(actions) and as_rows(actions).shape[1] == 1:
            actions = actions.reshape(n)
        for name, values in (("observation", observations), ("action", actions), ("reward", rewards)):
            problem = f"the {name} is {{value}}. Fill in a finite number, or remove the whole episode."
            require(np.isfinite(values), problem, values)

        terminations = checked_flags(terminations, "terminations", n)
        truncations = checked_flags(truncations, "truncations", n)
        truncations[-1] = True
        truncations &= ~terminations
        states = checked_names(state_names, "state", observations)
        following, has_next = next_steps(observations, next_observations, terminations, truncations, states)
        names = checked_names(states, "state", following), checked_names(action_names, "action", actions)
        checked = None if probabilities is None else checked_probabilities(probabilities, actions)
        return cls(
            observations, actions, rewards, terminations, truncations, following, has_next, checked, *names
        )

    @classmethod
    def from_minari(cls, dataset: Any) -> "Log":
        """Read a Minari data set. The parts of a Dict space lie side by side, sorted by key."""
        return cls.from_arrays(**minari_arrays(dataset))

    def __post_init__(self) -> None:
        for values in vars(self).values():
            if values is not None:
                values.flags.writeable = False  # a policy that edits its input must not edit the log

    def __len__(self) -> int:
        return len(self.rewards)

    def __repr__(self) -> str:
        ended = int(self.terminations.sum())
        named = (("states", self.state_names), ("actions", self.action_names))
        names = "".join(f"; {len(names):,} named {what}" for what, names in named if names is not None)
        return (
            f"Log({len(self):,} steps in {self.episodes:,} episodes: "
            f"{ended:,} terminated, {self.episodes - ended:,} truncated{names})"
        )

    @cached_property
    def ends(self) -> Array:
        """[episodes] each episode's last row."""
        return np.flatnonzero(self.terminations | self.truncations)

    @cached_property
    def lengths(self) -> Array:
        """[episodes] each episode's number of steps."""
        return np.diff(self.ends, prepend=-1)

    @cached_property
    def starts(self) -> Array:
        """[episodes] each episode's first row."""
        return self.ends - self.lengths + 1

    @cached_property
    def steps(self) -> Array:
        """[n] each row's time t within its episode."""
        steps = np.arange(len(self))
        steps -= np.repeat(self.starts, self.lengths)
        return steps

    @cached_property
    def continues(self) -> Array:
        """[n] the rows that lead on to a known observation."""
        return self.has_next & ~self.terminations

    @property
    def episodes(self) -> int:
        return len(self.ends)

    @property
    def horizon(self) -> float:
        """The length of the longest episode if that one was truncated, otherwise infinity."""
        longest = int(self.lengths.max())
        return longest if self.truncations[self.ends[self.lengths == longest]].any() else np.inf

    @property
    def reward_unit(self) -> float:
        """The size of the largest reward. Networks train on rewards divided by it."""
        return float(np.abs(self.rewards).max()) or 1.0

    def require_transitions(self, horizon: float) -> None:
        """Raise if looking `horizon` steps ahead needs transitions, and the log has none."""
        if horizon > 1 and not self.continues.any() and not self.terminations.any():
            raise ValueError(
                "The log never shows what follows a step. Add next observations, or use horizon=1."
            )

    def sum_by_episode(self, values: Array) -> Array:
        """[n] -> [episodes]."""
        return np.add.reduceat(values, self.starts)

    # Episodes of one length are the rows of a matrix, which is a faster way to the same result.

    def cumsum_by_episode(self, values: Array) -> Array:
        """[n] -> [n] running totals that restart with each episode."""
        if self._rectangular:
            return values.reshape(self.episodes, -1).cumsum(axis=1).reshape(-1)
        # Taking each episode's total back out keeps the one long sum small, and so precise.
        totals = values.copy()
        totals[self.starts[1:]] -= self.sum_by_episode(values)[:-1]
        totals.cumsum(out=totals)
        return totals - np.repeat(totals[self.starts] - values[self.starts], self.lengths)

    def sum_by_step(self, values: Array) -> Array:
        """[n] -> [longest episode]."""
        return (
            values.reshape(self.episodes, -1).sum(axis=0)
            if self._rectangular
            else np.bincount(self.steps, values)
        )

    def at_steps(self, per_step: Array) -> Array:
        """[longest episode] -> [n]."""
        return np.tile(per_step, self.episodes) if self._rectangular else per_step.take(self.steps)

    @property
    def _rectangular(self) -> bool:
        return bool(self.lengths.max() * self.episodes == len(self))

    def head(self, steps: float) -> "Log":
        """The log with every episode cut after at most `steps` steps."""
        if steps >= self.lengths.max():
            return self
        cut = self.truncations | ((self.steps == steps - 1) & ~self.terminations)
        return replace(self, truncations=cut)._rows(np.flatnonzero(self.steps < steps))

    def select(self, episodes: ArrayLike) -> "Log":
        """The log of the given episodes (indices, which may repeat, or a mask), in that order."""
        chosen = np.arange(self.episodes)[np.asarray(episodes)]
        if not chosen.size:
            raise ValueError("No episode is selected. A log needs at least one.")
        return self._rows(self.rows_of(chosen))

    def rows_of(self, episodes: Array) -> Array:
        """The row numbers of the given episodes, in that order."""
        lengths = self.lengths[episodes]
        return np.arange(lengths.sum()) + np.repeat(self.ends[episodes] + 1 - lengths.cumsum(), lengths)

    def _rows(self, rows: Array) -> "Log":
        columns = {
            field.name: getattr(self, field.name) for field in fields(self) if "names" not in field.name
        }
        return replace(self, **{name: values[rows] for name, values in columns.items() if values is not None})

    def to_frame(self) -> "pd.DataFrame":
        """A tidy table, which `ope.read_log` reads back unchanged."""
        import pandas as pd

        table = {"episode": np.repeat(np.arange(self.episodes), self.lengths), "step": self.steps}
        table |= _columns("observation", self.observations, self.state_names)
        table |= _columns("action", self.actions, self.action_names)
        table |= {"reward": self.rewards, "terminated": self.terminations, "truncated": self.truncations}
        for name, values in _columns("next_observation", self.next_observations, self.state_names).items():
            column = pd.Series(values, dtype="Int64" if is_integer(values) else None)
            table[name] = values if self.has_next.all() else column.where(self.has_next)
        if self.probabilities is not None:
            table["probability"] = self.probabilities
        return pd.DataFrame(table)


def _columns(name: str, values: Array, names: Array | None) -> dict[str, Array]:
    if names is not None:
        return {name: names[values]}
    return {name: values} if values.ndim == 1 else {f"{name}_{i}": c for i, c in enumerate(values.T)}


def _coded(role: str, values: ArrayLike, following: ArrayLike | None = None) -> tuple[Any, Array | None]:
    """Text is read as a table's column would be."""
    from ope.reading.cells import as_column, to_values

    column = as_column(values, f"{role}s")
    return to_values(column, role, None if following is None else as_column(following, f"next_{role}s"))
