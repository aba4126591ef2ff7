"""Programs as PuLP's and OR-Tools' own objects, and the way back to a checked plan."""

import subprocess
import sys

import numpy as np
import pulp
import pytest
from milp_programs import program

import emlrp


def by_pulp(written, close=None):
    problem = written.to_pulp()
    if close:
        problem += problem.variablesDict()[close] + problem.add_variable("own", 0, 1) == 0
    problem.solve(pulp.PULP_CBC_CMD(msg=False))
    return problem, problem.objective.value()


def by_ortools(written, close=None):
    solver = written.to_ortools()
    if close:
        solver.Add(solver.LookupVariable(close) + solver.NumVar(0, 1, "own") == 0)
    solver.Solve()
    return solver, solver.Objective().Value()


pytestmark = pytest.mark.filterwarnings("ignore:PULP_CBC_CMD is deprecated")
both = pytest.mark.parametrize("solve", [by_pulp, by_ortools])


def scarce():
    """Invented: there is too little water for three sites."""
    case = emlrp.Instance.from_tables(
        depots={"id": ["A"], "x": [0], "y": [0]},
        sites={"x": [1, 2, 3], "y": [3, 1, 2], "demand": [10.1, 20.3, 7.7]},
        vehicles={"id": ["van"], "capacity": [100 / 9], "count": [1], "trips": [1]},
    )
    return emlrp.Model(case)


MODELS = {
    "routing": lambda: emlrp.Model(emlrp.read("tiny")),
    "coverage": lambda: emlrp.Coverage(emlrp.read("tiny"), response_time=20, depots=1),
    "layout": lambda: emlrp.Layout(emlrp.read("tiny")),
}


@both
@pytest.mark.parametrize("kind", MODELS)
def test_a_solution_decodes_to_the_checked_optimum(solve, kind):
    model = MODELS[kind]()
    written = model.program()
    solved, value = solve(written)
    result = written.decode(solved)
    assert result.verdict.ok and result.status == "feasible"
    assert result.objective == pytest.approx(model.solve("highs").objective)
    assert result.objective == pytest.approx(value, rel=1e-5)


@both
def test_quantities_decode_to_the_least_shortage(solve):
    model = scarce()
    written = model.program()
    result = written.decode(solve(written)[0])
    assert 0 < result.deprivation == pytest.approx(model.solve("highs").deprivation, rel=1e-5)


@both
def test_a_constraint_added_in_the_library_holds_in_the_plan(solve):
    written = MODELS["routing"]().program()
    free = written.decode(solve(written)[0])
    other = written.decode(solve(written, close=f"open({free.open[0]})")[0])
    assert free.open[0] not in other.open and other.objective > free.objective


@both
def test_ranges_offset_and_maximising_carry_over(solve):
    rows = [[1, 1, 0], [1, -1, 0]]
    written = program([-3, 1, 0], rows, [2, -9], [9, 1], upper=5, offset=-7.0, maximise=True)
    solved, value = solve(written)
    assert value == pytest.approx(18) and written.decode(solved)[:2].tolist() == [5, 4]


def test_what_is_no_solution_is_refused():
    written = MODELS["routing"]().program()
    for unsolved in (written.to_pulp(), written.to_ortools()):
        with pytest.raises(emlrp.InputError, match="no solution to decode"):
            written.decode(unsolved)
    with pytest.raises(emlrp.InputError, match="not a solution of"):
        written.decode(np.zeros(len(written.cost)))
    with pytest.raises(emlrp.InputError, match="no solver 'nonesuch'"):
        written.to_ortools("nonesuch")


def test_solvers_is_an_attribute_in_a_fresh_interpreter():
    code = "import emlrp; print(emlrp.solvers.solve.__name__)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "solve"
