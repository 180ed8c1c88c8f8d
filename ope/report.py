"""What `ope.evaluate` returns, as text, as HTML, as a table and as a figure (chapter 9)."""

import math
import textwrap
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from html import escape
from typing import TYPE_CHECKING, Any

from ope.estimate import Estimate
from ope.formatting import rounded
from ope.verdict import ESTIMATORS, UNRELIABLE, Finding

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

WIDTH = 100
SLOWER = "Regularized DICE is left out: it only approaches what DualDICE solves exactly."
INFINITE_ONLY = "Regularized DICE is left out: it answers only for an infinite horizon."


@dataclass(frozen=True, repr=False)
class Report(Mapping[str, Finding]):
    """`report[name]` is the finding for one policy."""

    source: str
    behavior: Estimate  # the behavior policy's own J
    findings: Mapping[str, Finding]
    level: float

    def __getitem__(self, name: str) -> Finding:
        return self.findings[name]

    def __iter__(self) -> Iterator[str]:
        """The ranking, and then the unreliable policies."""
        ranking = self.ranking
        return iter(ranking + [name for name in self.findings if name not in ranking])

    def __len__(self) -> int:
        return len(self.findings)

    @property
    def ranking(self) -> list[str]:
        """From best to worst. A policy whose estimate is unreliable has no rank."""
        ranked = [name for name, finding in self.findings.items() if finding.verdict != UNRELIABLE]
        return sorted(ranked, key=lambda name: -self[name].estimate.value)

    def to_frame(self) -> "pd.DataFrame":
        """One row for each policy and estimator. `leads` marks the one that the verdict rests on."""
        import pandas as pd

        ranks = {name: rank for rank, name in enumerate(self.ranking, 1)}
        rows = []
        for name, finding in self.items():
            for estimator in ESTIMATORS:
                estimate = finding.estimates.get(estimator)
                numbers = (estimate.value, *estimate.interval(self.level)) if estimate else (math.nan,) * 3
                rows.append(
                    dict(policy=name, estimator=estimator)
                    | dict(zip(("value", "low", "high"), numbers, strict=True))
                    | dict(
                        leads=estimator == finding.estimator, verdict=finding.verdict, rank=ranks.get(name)
                    )
                    | dict(
                        uncovered=finding.coverage.unsupported,
                        effective_sample_size=finding.effective_sample_size,
                    )
                    | dict(
                        behavior_value=self.behavior.value,
                        gamma=self.behavior.gamma,
                        horizon=self.behavior.horizon,
                    )
                    | dict(note=_note(finding, estimator), reason=finding.reason, next_step=finding.next_step)
                )
        return pd.DataFrame(rows).astype({"rank": "Int64"})

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """A forest plot: every estimate with its interval, against the behavior policy's."""
        from ope.plots import forest

        return forest(self, ax)

    def __repr__(self) -> str:
        return "\n".join(_as_text(kind, content) for kind, content in self._blocks())

    def _repr_html_(self) -> str:
        # The two classes keep MathJax from reading dollar signs in a name as mathematics.
        body = "\n".join(_as_html(kind, content) for kind, content in self._blocks())
        return f'<div class="tex2jax_ignore mathjax_ignore">\n{body}\n</div>'

    def _blocks(self) -> Iterator[tuple[str, Any]]:
        """The report's content, which both of its looks share."""
        base, ranking, percent = self.behavior, self.ranking, f"{100 * self.level:g}%"
        interval = f"{percent} interval"
        yield "text", f"{self.source}; gamma {base.gamma:g}, horizon {base.horizon}"
        summary = [["rank", "policy", "value", interval, "uncovered", "effective episodes", "verdict"]]
        for name, finding in self.items():
            size = finding.effective_sample_size
            rank = str(ranking.index(name) + 1) if name in ranking else "-"
            checks = [f"{finding.coverage.unsupported:.1%}", "-" if math.isnan(size) else f"{size:,.0f}"]
            summary.append([rank, name, *self._cells(finding.estimate), *checks, finding.verdict])
        yield "table", [*summary, ["", "(behavior)", *self._cells(base), "", "", ""]]
        if base.method != "Logged return":
            yield (
                "text",
                f"The horizon is beyond the log, so the behavior policy's value is by {base.method}.",
            )
        if len(self) > 1:
            yield (
                "text",
                f"Each gain's interval is widened, so that all hold together with {percent} confidence.",
            )
        for name, finding in self.items():
            yield "heading", f"{name}: {finding.verdict}"
            yield "text", finding.reason
            yield "text", f"Next: {finding.next_step}"
            rows = [["estimator", "value", interval, "note"]]
            for estimator in ESTIMATORS:
                estimate, note = finding.estimates.get(estimator), _note(finding, estimator)
                twin = next((row[0] for row in rows if len(note) > 60 and row[-1] == note), None)
                rows.append(
                    [
                        estimator,
                        *(self._cells(estimate) if estimate else ["-", ""]),
                        f"As for {twin}." if twin else note,
                    ]
                )
            yield "table", rows
        yield "footnote", SLOWER if base.horizon == math.inf else INFINITE_ONLY

    def _cells(self, estimate: Estimate) -> list[str]:
        if math.isnan(estimate.value):
            return ["-", ""]
        low, high = estimate.interval(self.level)
        value, least, most = rounded([estimate.value, low, high], high - low)
        return [value, f"{least} to {most}"]


def _note(finding: Finding, estimator: str) -> str:
    if estimator in finding.left_out:
        return f"Left out. {finding.left_out[estimator]}"
    return finding.objection(estimator)


def _as_text(kind: str, content: Any) -> str:
    if kind != "table":
        return "\n" * (kind != "text") + textwrap.fill(content, WIDTH)
    widths = [max(map(len, column)) + 2 for column in zip(*content, strict=True)][:-1]
    lines = []
    for *cells, last in content:
        start = "  " + "".join(map(str.ljust, cells, widths))
        first, *rest = textwrap.wrap(last, max(30, WIDTH - len(start))) or [""]
        lines += [(start + first).rstrip(), *(" " * len(start) + line for line in rest)]
    return "\n" + "\n".join(lines)


def _as_html(kind: str, content: Any) -> str:
    if kind != "table":
        return (
            f"<p><strong>{escape(content)}</strong></p>" if kind == "heading" else f"<p>{escape(content)}</p>"
        )

    def row(tag: str, cells: list[str]) -> str:
        styles = ["text-align: left; white-space: nowrap"] * (len(cells) - 1) + ["text-align: left"]
        return "".join(f'<{tag} style="{s}">{escape(c)}</{tag}>' for c, s in zip(cells, styles, strict=True))

    body = "".join(f"<tr>{row('td', cells)}</tr>" for cells in content[1:])
    head = f"<tr>{row('th', content[0])}</tr>"
    return f'<table class="dataframe"><thead>{head}</thead><tbody>{body}</tbody></table>'
