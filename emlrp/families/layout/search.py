"""Large neighbourhood search over depots and sizes, guided by Benders cuts.

Each round closes a few neighbouring depots. It then evaluates the replacements for which the cuts
give the least lower bound. Each evaluation is an LP, which adds a cut.
"""

from collections import deque
from collections.abc import Iterator

import numpy as np

from emlrp.families.layout.data import LayoutData
from emlrp.families.layout.subproblem import Evaluation, Selection, Subproblem
from emlrp.instance.parts import Bools, Floats
from emlrp.solvers.run import Run
from emlrp.tolerances import ROUNDING

_CUTS = 80  # the latest cuts are kept
_BEAM = 6  # partial selections that are extended, at each step
_TRIES = 4  # evaluations in a round that fail to improve, before it ends
_CLOSED = (0.55, 0.35, 0.1)  # the chances of closing one, two and three depots
# While the search stalls, it accepts ever worse selections. After the last level it returns to the
# best one. Each level allows this much more, as a share of the best value.
_THRESHOLD, _LEVELS = 0.003, 10
_PACE = 3  # levels for each stalled round per open depot


class DepotSearch:
    """The search. `best` is the best evaluated selection of depots and sizes."""

    def __init__(self, data: LayoutData, optima: Floats, run: Run) -> None:
        self.instance, self.rng = data.instance, np.random.default_rng(run.seed)
        self.locked = data.surely_open
        self.subproblem = Subproblem(data, optima, run)
        self.options = self.subproblem.options
        self.best: Evaluation | None = None
        self.evaluations = self.rounds = 0
        self._known: dict[Selection, Floats | None] = {}  # each evaluated selection's cut
        self._cuts: deque[Floats] = deque(maxlen=_CUTS)

    def construct(self, run: Run) -> None:
        """From the depots that must be open, add the option of most gain while that improves."""
        options, locked = self.options, np.flatnonzero(self.locked)
        cheapest = {int(options.depot[n]): n for n in np.argsort(-options.open_cost).tolist()}
        current = self._evaluate(frozenset(cheapest[d] for d in locked.tolist()), None)
        while current is not None and not run.must_stop():
            gains = np.where(self._addable(current.selection), current.slopes, np.inf)
            if self.instance.settings.budget < np.inf:
                gains = gains / np.maximum(options.open_cost, 1e-9)
            if gains.min(initial=0) >= 0:
                break
            found = self._evaluate(current.selection | {int(gains.argmin())}, current)
            current = found if found and found.value < current.value else None

    def improve(self, run: Run, patience: int) -> None:
        """Search until `patience` rounds for each open depot bring no better selection."""
        current, improved = self.best, self.rounds
        while current and self.best and not run.must_stop():
            stalled, before = self.rounds - improved, self.best.value
            size = len(current.selection) + 1
            if stalled >= patience * size or self.rounds >= (run.iterations or np.inf):
                break
            level = int(_PACE * stalled / size) % _LEVELS
            current = current if level else self.best
            allowed = before * (1 + _THRESHOLD * level * self.rng.random())
            current = self._round(current, max(current.value, allowed), run)
            self.rounds += 1
            improved = self.rounds if self.best.value < before * (1 - 1e-7) else improved

    def _round(self, current: Evaluation, allowed: float, run: Run) -> Evaluation:
        """Return the best replacement whose value is below `allowed`, or else `current`."""
        closed = self._neighbours(current.selection)
        kept, tries = current.selection - closed, 0
        if (cut := self._known.get(kept)) is not None:
            self._cuts.append(cut)
        elif (found := self._evaluate(kept, current)) and found.value < allowed:
            current, allowed = found, found.value
        while tries < _TRIES + len(closed) - 1 and not run.must_stop():
            cuts = np.array([*self._cuts, np.append(current.slopes, current.constant)])
            candidates = self._completions(kept, len(closed) + 1, cuts)
            bound, selection = min(candidates, key=lambda pair: pair[0], default=(np.inf, kept))
            if bound >= allowed:
                break
            if (found := self._evaluate(selection, current)) and found.value < allowed:
                current, allowed = found, found.value
            else:
                tries += 1
        return current

    def _neighbours(self, selection: Selection) -> Selection:
        """Return a random option of the selection, and up to two that are near it."""
        if not selection:
            return selection
        chosen = self.rng.permutation(sorted(selection))
        depots = self.options.depot[chosen]
        distance = self.instance.distance(0, depots[0], depots) * self.rng.uniform(
            1, 2, len(chosen)
        )
        count = self.rng.choice(len(_CLOSED), p=_CLOSED) + 1
        return frozenset(chosen[np.argsort(distance, kind="stable")[:count]].tolist())

    def _completions(
        self, kept: Selection, most: int, cuts: Floats
    ) -> Iterator[tuple[float, Selection]]:
        """Beam search for new selections of up to `most` more options, each with its bound."""
        slopes, beam = cuts[:, :-1], [kept]
        for _ in range(most):
            levels = np.array([cuts[:, [*each, -1]].sum(axis=1) for each in beam])
            bounds = (levels[:, :, None] + slopes).max(axis=1)
            bounds[~np.array([self._addable(each) for each in beam])] = np.inf
            extended: dict[Selection, float] = {}
            for position in np.argsort(bounds, axis=None)[: 4 * _BEAM].tolist():
                parent, option = divmod(position, slopes.shape[1])
                if bounds[parent, option] < np.inf:
                    extended[beam[parent] | {option}] = bounds[parent, option]
            yield from ((b, s) for s, b in extended.items() if self._is_candidate(s))
            if not (beam := list(extended)[:_BEAM]):
                return

    def _addable(self, selection: Selection) -> Bools:
        """Return the options whose depot is closed and fits within `max_depots` and `budget`."""
        options, settings, chosen = self.options, self.instance.settings, list(selection)
        closed = np.full(len(self.instance.depots), len(chosen) < settings.max_depots)
        closed[options.depot[chosen]] = False
        spent = options.open_cost[chosen].sum() + options.open_cost
        return closed[options.depot] & (spent <= settings.budget * (1 + ROUNDING))

    def _is_candidate(self, selection: Selection) -> bool:
        return selection not in self._known and self._has_locked(selection)

    def _has_locked(self, selection: Selection) -> bool:
        return self.locked[self.options.depot[list(selection)]].sum() == self.locked.sum()

    def _evaluate(self, selection: Selection, start: Evaluation | None) -> Evaluation | None:
        """Record the selection's cut. Return None if it is infeasible."""
        found = self.subproblem.evaluate(selection, start)
        self.evaluations += 1
        self._known[selection] = None
        if found is None:
            return None
        self._known[selection] = cut = np.append(found.slopes, found.constant)
        self._cuts.append(cut)
        if not self._has_locked(selection):
            return None
        if self.best is None or found.value < self.best.value:
            self.best = found
        return found
