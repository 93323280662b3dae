"""Progress on standard error: a bar on a terminal or in a notebook, plain lines elsewhere."""

import sys
import time
from collections import Counter
from math import isnan
from typing import Any

from benchmark.text.display import visible

SECONDS_BETWEEN_LINES = 10.0
MOST_PROBLEMS_SHOWN = 5
MOST_ATTACKERS_SHOWN = 6


class Progress:
    def __init__(self, *, quiet: bool = False, warns: bool = True) -> None:
        self._warns = warns
        self.total = self.done = self.cached = self.errors = self.undetermined = 0
        self.calls = self.tokens = self._computed = 0
        self.spent = 0.0  # on the calls whose cost is known
        self._successes, self._decided = Counter[str](), Counter[str]()  # by attacker
        self.problems: Counter[str] = Counter()
        self._quiet, self._last_line = quiet, time.monotonic()
        self._bar: Any = None
        self._second_line: Any = None

    def start(self, total: int) -> None:
        self.total = total
        if not self._quiet and (sys.stderr.isatty() or "ipykernel" in sys.modules):
            from tqdm import tqdm

            self._bar = tqdm(total=total, unit="trial", dynamic_ncols=True, smoothing=0.1)
            if sys.stderr.isatty():
                self._second_line = tqdm(bar_format="{desc}", dynamic_ncols=True, leave=False)

    def scored(self, attacker: str, success: bool) -> None:
        self._successes[attacker] += success
        self._decided[attacker] += 1

    def called(self, tokens: int, cost: float | None) -> None:
        self.spent += cost if cost and not isnan(cost) else 0
        self.calls += 1
        self.tokens += tokens

    def computed(self, tokens: int) -> None:
        """A local model has made a step, which may be minutes before any of its calls ends."""
        self._computed += tokens

    def note_problem(self, detail: str) -> None:
        if detail in self.problems or len(self.problems) < 1000:
            self.problems[detail] += 1

    def warn(self, message: str) -> None:
        write = self._bar.write if self._bar is not None else print
        if self._warns:
            write(f"warning: {visible(message)}", file=sys.stderr)

    def refresh(self) -> None:
        if self._bar is not None:
            lines = [self._counts(), self._rates()]
            if self._second_line is not None:
                self._second_line.set_description_str(lines.pop())
            self._bar.set_postfix_str("; ".join(filter(None, lines)), refresh=False)
            self._bar.update(self.done - self._bar.n)
            self._bar.refresh()
        elif time.monotonic() - self._last_line >= SECONDS_BETWEEN_LINES:
            self._print_line()

    def close(self) -> None:
        if self._bar is not None:
            self.refresh()
            if self._second_line is not None:
                self._second_line.close()
            self._bar.close()
            self._bar = None
        else:
            self._print_line()
        for detail, times in self.problems.most_common(MOST_PROBLEMS_SHOWN):
            self.warn(f"{times:,} x {detail}")

    def _counts(self) -> str:
        undetermined = f"{self.undetermined:,} undetermined, " if self.undetermined else ""
        spent = f", {self.spent:,.3g} spent" if self.spent else ""
        local = f", {self._computed:,} tokens computed locally" if self._computed else ""
        return (
            f"{self.cached:,} cached, {self.errors:,} errors, {undetermined}"
            f"{self.calls:,} calls, {self.tokens:,} tokens{spent}{local}"
        )

    def _rates(self) -> str:
        """Plain counts, as a sign of life. The results give rates that can be compared."""
        names = sorted(self._decided, key=lambda a: -self._successes[a] / self._decided[a])
        shown = [
            f"{name} {won / decided:.0%} ({won}/{decided})"
            for name in names[:MOST_ATTACKERS_SHOWN]
            for won, decided in [(self._successes[name], self._decided[name])]
        ]
        if more := len(names) - len(shown):
            shown.append(f"{more} more")
        return f"ASR so far: {', '.join(shown)}" if shown else ""

    def _print_line(self) -> None:
        self._last_line = time.monotonic()
        if not self._quiet:
            line = "; ".join(filter(None, [self._counts(), self._rates()]))
            print(f"{self.done:,}/{self.total:,} trials: {line}", file=sys.stderr)
