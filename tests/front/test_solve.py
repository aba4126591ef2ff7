import os
import signal
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
import pytest
from relief_case import COST, FIRST, PLAN, Scripted, case

from emlrp import InputError, Model, Plan, Program, Refused, clock
from emlrp.errors import FailedCheck
from emlrp.solvers import presets, registry, solve
from emlrp.solvers.infeasibility import shortfall_proof
from emlrp.solvers.protocol import ModelOutcome, ProgramOutcome, Supports


def claiming(**claims):
    return Scripted(lambda run: ModelOutcome(**{"plan": PLAN} | claims))


@pytest.mark.parametrize(
    ("claims", "status", "bound"),
    [
        ({"status": "optimal", "objective": COST}, "optimal", COST),
        (
            {"status": "optimal", "objective": COST * (1 + 1e-8), "bound": COST - 1e-5},
            "optimal",
            COST,
        ),
        ({"status": "optimal", "objective": COST - 1}, "feasible", None),
        ({"status": "optimal", "objective": COST + 1}, "feasible", None),
        ({"status": "optimal", "objective": COST, "bound": COST - 0.01}, "feasible", None),
        ({"status": "feasible", "bound": COST + 1}, "feasible", None),
        ({"status": "feasible", "bound": 200}, "feasible", 200),
        ({"status": "feasible", "bound": -np.inf}, "feasible", None),
        ({"status": "infeasible"}, "feasible", None),
    ],
)
@pytest.mark.repairs
def test_only_claims_that_agree_with_the_checker_are_reported(claims, status, bound):
    result = solve(Model(case()), claiming(**claims))
    assert (result.status, result.objective, result.bound) == (status, COST, bound)


def test_optimal_without_a_plan_is_unknown():
    result = solve(case(), claiming(status="optimal", plan=None, objective=3))
    assert (result.status, result.objective, result.plan) == ("unknown", None, None)


def test_a_rejected_plan_is_never_returned():
    with pytest.raises(FailedCheck, match="B, which is not open"):
        solve(case(), claiming(status="optimal", plan=replace(PLAN, open=("A",))))


@pytest.mark.repairs
def test_a_start_is_never_lost():
    worse = claiming(status="optimal", plan=Plan(("A",), (FIRST,)))
    for solver in (worse, claiming(status="unknown", plan=None)):
        result = solve(case(), solver, start=PLAN)
        assert (result.status, result.objective, result.unmet) == ("feasible", COST, ())


def test_a_start_that_breaks_a_rule_is_left_out_with_a_note():
    result = solve(case(), claiming(status="unknown", plan=None), start=replace(PLAN, open=()))
    assert result.plan is None
    assert "start was not used" in result.notes[0]


def test_ctrl_c_returns_the_best_plan_and_restores_the_handler():
    def script(run):
        os.kill(os.getpid(), signal.SIGINT)
        assert run.interrupt.wait(5)
        return ModelOutcome(status="feasible", plan=PLAN, stopped_by=run.must_stop())

    before = signal.getsignal(signal.SIGINT)
    result = solve(case(), Scripted(script))
    assert (result.stopped_by, result.objective) == ("interrupt", COST)
    assert signal.getsignal(signal.SIGINT) is before


def test_the_limit_counts_from_the_callers_start_and_leaves_its_reserve():
    runs = []
    solver = Scripted(lambda run: runs.append(run) or ModelOutcome(status="unknown"))
    result = solve(case(), solver, time_limit=100, started=clock.now() - 60, reserve=10)
    assert 20 < runs[0].remaining() < 30
    assert result.seconds >= 60


def test_every_bad_limit_is_listed():
    with pytest.raises(InputError) as error:
        solve(case(), Scripted(), time_limit=float("nan"), iterations=-1, seed=1.5, threads=0)
    assert len(error.value.problems) == 4


STOCK = [
    {"depot": "A", "item": "water", "quantity": 31},
    {"depot": "B", "item": "tents", "quantity": 3},
]
SMALL = {("depots", name): {"capacity": 15} for name in "ABC"}
ONE_TRIP = {("vehicles", "truck"): {"trips": 1}, ("vehicles", "van"): {"trips": 1, "count": 1}}


@pytest.mark.parametrize(
    ("changes", "settings", "more", "words"),
    [
        (SMALL, {"max_depots": 2}, {}, "need 38 from a depot capacity of 30 with max_depots at 2"),
        (SMALL, {"budget": 150}, {}, "capacity of 30 within the budget of 150"),
        ({}, {}, {"stock": STOCK}, "32 of water from a stock of 31"),
        (ONE_TRIP, {}, {}, "38 from a fleet capacity of 30"),
        (SMALL, {"split_deliveries": False}, {}, "no depot has the capacity for P (20 against 15)"),
        ({("vehicles", "van"): {"count": 0}, ("sites", "R"): {"vehicles": "van"}}, {}, {}, "to R"),
    ],
)
def test_totals_prove_infeasibility_before_any_solver_runs(changes, settings, more, words):
    result = solve(case(changes, settings={"shortfall": False} | settings, **more), Scripted())
    assert result.status == "infeasible"
    assert words in result.notes[0]
    assert shortfall_proof(Model(case(changes, settings=settings, **more))) is None


def test_totals_that_just_suffice_prove_nothing():
    tight = {("depots", "A"): {"capacity": 30}, ("depots", "B"): {"capacity": 8}}
    tight["depots", "C"] = {"status": "closed"}
    instance = case(tight, settings={"shortfall": False, "budget": 150, "max_depots": 2})
    assert shortfall_proof(Model(instance)) is None


@dataclass(frozen=True)
class Guess:
    first: int = field(default=1, metadata={"help": "the value of x"})
    rate: float | None = None
    style: Literal["quick", "slow"] = "quick"
    loud: bool = False
    supports = Supports("guesses", proves=False, continuous=False)

    def solve_program(self, program, run, start=None):
        run.report(-3.0, -5.0)
        return ProgramOutcome(status="feasible", values=np.array([self.first, 1e-9]), bound=-5)


@pytest.fixture
def guess(monkeypatch):
    monkeypatch.setattr(registry, "_registered", {})
    registry.register("guess", Guess)


def program(tmp_path, kinds="Binary\n x y"):
    path = tmp_path / "p.lp"
    path.write_text(f"Maximize\n obj: 3 x + 2 y\nSubject To\n one: x + y = 1\n{kinds}\nEnd\n")
    return Program.read(path)


def test_a_bare_program_is_checked_and_reported_as_its_author_wrote_it(tmp_path, guess):
    result = solve(program(tmp_path), "guess")
    assert (result.objective, result.bound, result.named_values) == (3, 5, {"x": 1})
    assert result.trace[0][1:] == (3, 5)
    with pytest.raises(FailedCheck, match="one is 0"):
        solve(program(tmp_path), "guess", first=0)


def test_what_supports_excludes_is_refused_by_name(tmp_path, guess):
    with pytest.raises(Refused, match="guess cannot take continuous"):
        solve(program(tmp_path, "Binary\n x"), "guess")
    with pytest.raises(Refused, match="guess takes no warm start"):
        solve(program(tmp_path), "guess", start=[1, 0])
    with pytest.raises(Refused, match="not bare programs"):
        solve(program(tmp_path), Scripted())


def test_parameters_are_typed_from_the_fields(guess):
    made = registry.create("guess", first="4", rate="0.5", style="slow", loud="Yes")
    assert made == Guess(4, 0.5, "slow", True)
    with pytest.raises(InputError) as error:
        registry.create("guess", first=1.5, rate="nan", style="x", lout=True)
    assert len(error.value.problems) == 4
    assert "did you mean 'loud'" in error.value.problems[3]


def test_a_users_preset_gives_way_to_explicit_options(tmp_path, guess):
    path = tmp_path / "mine.toml"
    path.write_text('solver = "guess"\nseed = 7\ntime_limit = 5\n[parameters]\nfirst = 0\n')
    result = solve(program(tmp_path), path, time_limit=9, first=1)
    assert (result.solver, result.options["seed"], result.options["time_limit"]) == ("mine", 7, 9)
    path.write_text('solver = "guess"\ntime_limt = 5\n')
    with pytest.raises(InputError, match=r"mine\.toml.*did you mean 'time_limit'"):
        solve(program(tmp_path), path)


def test_bundled_presets_make_solvers():
    made = [registry.create(p.solver, **p.parameters) for p in presets.bundled_presets().values()]
    assert len(made) >= 3


def test_a_package_adds_a_solver_through_an_entry_point(tmp_path, monkeypatch):
    info = tmp_path / "extra-1.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Name: extra\nVersion: 1\n")
    points = "[emlrp.solvers]\nextra = relief_case:Scripted\nbroken = no_such_module:Thing\n"
    (info / "entry_points.txt").write_text(points)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(registry, "_plug_ins", registry._plug_ins.__wrapped__)
    assert registry.create("extra") == Scripted()
    with pytest.raises(Refused, match="broken cannot be loaded"):
        registry.create("broken")
    with pytest.raises(InputError, match="did you mean 'highs'"):
        registry.create("higs")


def test_pulp_names():
    assert registry.name_of(registry.create("pulp:GLPK_CMD")) == "pulp:GLPK_CMD"
