"""Drives a plan on from a situation, which gives a ledger of the whole day."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from emlrp.checker.day.driven import Driven, run_from
from emlrp.checker.day.situation import Situation, morning, situation_at
from emlrp.checker.day.whereabouts import Whereabouts
from emlrp.checker.ledger import Ledger, Trip, Violation, drive
from emlrp.errors import InputError, Refused
from emlrp.instance import Instance
from emlrp.instance.aftermath import with_new_sites
from emlrp.instance.events import event_rows
from emlrp.instance.parts import Bools
from emlrp.instance.problems import Problems
from emlrp.instance.spots import spot_of
from emlrp.plan import Plan, Revision
from emlrp.uncertainty import Budget, Uncertainty
from emlrp.wording import counted, number


@dataclass(eq=False, kw_only=True)
class Day(Ledger):
    situation: Situation
    driven: dict[str, list[Driven]] = field(default_factory=dict)  # by vehicle

    @property
    def failed(self) -> Bools:
        return self.open & self.situation.failed


def situation_of(
    case: Instance, attitude: Uncertainty, revisions: tuple[Revision, ...]
) -> Situation:
    """The situation after the last revision."""
    if len(case.scenarios) or isinstance(attitude.demand, Budget):
        raise Refused("a replanned plan is not checked against scenarios or budget:G")
    situation = morning(case.before_events or case, attitude)
    for count, revision in enumerate(revisions):
        source = f"the plan's events at minute {number(revision.at)}"
        if not situation.at <= revision.at < np.inf:
            raise InputError(f"{source}: come before the replan that is listed ahead of them")
        day = follow(situation, Plan(revision.open, revision.routes, revisions=revisions[:count]))
        if day.unreadable:
            raise InputError(*(f"the plan before {source}: {fault}" for fault in day.unreadable))
        problems = Problems()
        rows = event_rows(revision.events, problems, source)
        situation = situation_at(day, revision.at, rows, problems)
    return situation


def with_sites_of(case: Instance, revisions: tuple[Revision, ...]) -> Instance:
    """The case with the sites that appeared at these revisions."""
    case = case.before_events or case
    for revision in revisions:
        problems = Problems()
        case = with_new_sites(case, event_rows(revision.events, problems), problems)
    return case


def follow(situation: Situation, plan: Plan) -> Day:
    """A plan lists the whole day. Where it misstates what is already done, the record counts."""
    stated = drive(situation.ground, plan)
    day = Day(**vars(Ledger.empty(situation.instance)), situation=situation)
    day.open, day.unreadable, day.revisions = stated.open, stated.unreadable, plan.revisions
    recalled = plan.revisions[-1].recalled if plan.revisions else ()
    for name in dict.fromkeys([*stated.vehicles, *situation.vehicles]):
        left, trips = list(stated.vehicles.get(name, ())), []
        if where := situation.vehicles.get(name):
            trips = [*where.finished, _last_begun(day, where, left, name in recalled)]
        if name in situation.broken and left:
            day.unreadable.append(Violation("broken", f"{name} has broken down, and makes no trip"))
            left = []
        for trip in (*trips, *_fresh(situation, trips, left)):
            day.enter(trip)
            day.driven.setdefault(name, []).append(trip)
    return day


def _last_begun(day: Day, where: Whereabouts, left: list[Trip], recalled: bool) -> Driven:
    """Takes the trips that have begun off the front of `left`."""
    for trip in where.finished:
        if trip.sites:
            _as_recorded(day, trip, left.pop(0) if left else None, False)
    goes_on = where.under_way and not recalled
    stated = left.pop(0) if left and (where.made or goes_on) else None
    _as_recorded(day, where.so_far, stated, where.under_way)
    if where.last.fate == "broken":
        return where.last
    sites, delivered = [], where.last.delivered[:0]
    if stated and where.under_way:
        sites, delivered = stated.sites[where.made :], stated.delivered[where.made :]
    return where.resumed(day.situation.ground, sites, delivered, left[0].depot if left else None)


def _as_recorded(day: Day, record: Driven, stated: Trip | None, under_way: bool) -> None:
    made = slice(len(record.sites) if under_way else None)
    same = not record.sites
    if stated is not None:
        same = (stated.depot, stated.sites[made]) == (record.depot, record.sites)
        same = same and np.allclose(stated.delivered[made], record.delivered, 1e-9, 0)
    if not same:
        depot, at = day.instance.depots.ids[record.depot], number(day.situation.at)
        message = f"had left {depot} and made {counted(len(record.sites), 'stop')} by minute {at}"
        day.unreadable.append(Violation("done", f"{record.label} {message}, which cannot change"))


def _fresh(situation: Situation, begun: list[Driven], stated: list[Trip]) -> Iterator[Driven]:
    ground, now = situation.ground, max([situation.at, *(trip.back for trip in begun)])
    for count, trip in enumerate(stated, len(begun) + 1):
        depot, departure = trip.depot, now + float(ground.depots.load_time[trip.depot])
        run = run_from(
            ground, trip.row, depot, spot_of(ground, depot), departure, trip.sites, depot
        )
        yield Driven(
            trip.vehicle, count, trip.row, depot, trip.sites, trip.places, trip.delivered,
            run.arrivals, departure, run.back, run.legs, run.ways,
        )  # fmt: skip
        now = run.back
