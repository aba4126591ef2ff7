"""A plan in the user's own ids. Solvers give the decisions; the checker fills in the rest."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from emlrp.errors import InputError
from emlrp.tolerances import STANDING_TIES
from emlrp.uncertainty import Uncertainty
from emlrp.wording import listed


@dataclass(frozen=True)
class Stop:
    """One visit to a site."""

    site: str
    delivered: Mapping[str, float]  # by item; a stop delivers or collects something
    arrival: float | None = None  # the start of service
    path: tuple[str, ...] = ()  # the road nodes of the leg that ends here
    collected: float = 0.0  # the weight that is picked up
    depot: str | None = None  # over several days, a stop may be at a depot; `site` is then ""
    day: int | None = None  # of the arrival, from 1, in a case with several days


@dataclass(frozen=True)
class Route:
    """One trip. A vehicle makes its trips in the order in which the plan lists them."""

    vehicle: str  # as Vehicles.name gives it
    depot: str
    stops: tuple[Stop, ...]
    departure: float | None = None  # after loading; the checker reads it as "not before"
    back: float | None = None
    distance: float | None = None
    path_back: tuple[str, ...] = ()
    risk: float | None = None  # the probability of interruption, where there are roads
    segments: int | None = None  # the number of road segments
    # The depot at which it ends. By default that is where the vehicle loads next, and after its
    # last trip, what its `ends` says.
    end: str | None = None
    day: int | None = None  # on which it leaves, from 1; by default, the first that it can


@dataclass(frozen=True)
class Unmet:
    """A quantity that a site needs and does not get, with the reason."""

    site: str
    item: str
    quantity: float
    reason: str
    day: int | None = None  # on which the need arose, from 1, in a case with several days


class Standing(NamedTuple):
    """The figures by which plans rank, in order of precedence. Less is better."""

    below_min_share: float  # the fill that is missing below the setting `min_share`
    shortage: float  # deprivation or, by the setting `shortage`, unmet weight
    unfairness: float  # by how much the fair shares fall short of full
    objective: float
    cost: float

    @property
    def before_objective(self) -> "Standing":
        """The figures that rank before the objective, with the others set to 0."""
        return self._replace(objective=0.0, cost=0.0)

    def precedes(self, other: "Standing") -> bool:
        """Return whether this is less at the first figure that differs by more than rounding."""
        for mine, theirs, (share, amount) in zip(self, other, STANDING_TIES.values()):
            if not math.isclose(mine, theirs, rel_tol=share, abs_tol=amount):
                return bool(mine < theirs)
        return False

    def ties(self, other: "Standing") -> bool:
        """Return whether neither precedes the other."""
        return not (self.precedes(other) or other.precedes(self))


FIGURES = len(Standing._fields)
OBJECTIVE = Standing._fields.index("objective")  # its column in a table of standings


@dataclass(frozen=True)
class Response:
    """The second-stage decisions: the routes of one scenario."""

    id: str
    routes: tuple[Route, ...]
    unmet: tuple[Unmet, ...] = ()
    optimum: Standing | None = None  # under regret: the optimum of this scenario alone
    proved: bool = False  # whether `optimum` is proved optimal
    by_weight: bool = False  # `optimum` is from format 1, so its shortage is unmet weight

    def optimum_for(self, shortage: str) -> Standing | None:
        """Return the recorded optimum, if it holds under this value of the setting `shortage`."""
        outdated = self.by_weight and shortage != "weight"
        return None if outdated and self.optimum and self.optimum.shortage else self.optimum


@dataclass(frozen=True)
class Revision:
    """One replan: what happened at a minute, and the plan that was followed until then."""

    at: float
    events: tuple[dict[str, Any], ...]  # rows of an events table
    open: tuple[str, ...]
    routes: tuple[Route, ...]
    recalled: tuple[str, ...] = ()  # vehicles that end a trip before they have made a stop


@dataclass(frozen=True)
class Plan:
    """The open depots and the trips of a location-routing plan."""

    open: tuple[str, ...]
    routes: tuple[Route, ...]  # with scenarios, each has its own instead
    unmet: tuple[Unmet, ...] = ()
    uncertainty: str = field(default="", compare=False)  # the attitude that it was made under
    scenarios: tuple[Response, ...] = ()
    # By depot and item: what is placed beforehand, which is the most that any scenario draws.
    stock: Mapping[str, Mapping[str, float]] = field(default_factory=dict, compare=False)
    revisions: tuple[Revision, ...] = ()  # `routes` still lists the whole day
    variables: Mapping[str, float] = field(default_factory=dict)  # the user's own, by name
    # In a plan that was read from a file: the record of the user's constraints and objective.
    expressions: Mapping[str, Any] | None = field(default=None, compare=False, repr=False)

    def in_scenario(self, scenario: str) -> "Plan":
        """Return the plan for one scenario. Raises `InputError` if it has no such id."""
        attitude = Uncertainty(Uncertainty.parse(self.uncertainty).demand)
        for response in self.scenarios:
            if response.id == scenario:
                known = Plan(self.open, response.routes, response.unmet, str(attitude))
                return replace(known, variables=self.variables, expressions=self.expressions)
        ids = listed(response.id for response in self.scenarios) or "none"
        raise InputError(f"the plan has no scenario {scenario!r}; it has {ids}")
