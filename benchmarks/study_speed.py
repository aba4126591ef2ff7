"""How a study scales with cores, and how long a report of 5,000 runs takes to build."""

import tempfile
import time
from dataclasses import replace
from pathlib import Path

import emlrp
from emlrp.studies.compare import Comparison


def timed_study(jobs: int) -> tuple[float, Comparison]:
    """Fixed iterations, so that the work is the same however the cores are shared."""
    cases = [emlrp.generate(sites, 5, seed=sites) for sites in range(40, 140, 10)]
    began = time.perf_counter()
    study = emlrp.compare(cases, ["ga"], iterations=300_000, seeds=2, jobs=jobs, progress=False)
    return time.perf_counter() - began, study


def enlarged(study: Comparison, copies: int, methods: int) -> Comparison:
    """The same runs again under other names, for timing the report alone."""
    cases = [replace(c, name=f"{c.name} {n}") for c in study.cases for n in range(copies)]
    named = [replace(study.methods[0], name=f"method {n}") for n in range(methods)]
    runs = {case.name: study.by_case[case.name, "ga"].scores for case in study.cases}
    rows = [
        replace(score.row, case=case.name, method=method.name, objective=score.row.objective + n)
        for case in cases
        for n, method in enumerate(named)
        for score in runs[case.name.rpartition(" ")[0]]
    ]
    return replace(study, cases=cases, methods=named, rows=rows)


def main() -> None:
    emlrp.Model(emlrp.generate(40, 5)).solve("ga", iterations=1000)  # compiles, if need be
    (one, _), (two, study) = timed_study(1), timed_study(2)
    print(f"{len(study.rows)} runs: {one:.1f} s on one core, {two:.1f} s on two: {one / two:.2f}x")
    large = enlarged(study, copies=50, methods=5)
    with tempfile.TemporaryDirectory() as folder:
        began = time.perf_counter()
        large.save(Path(folder) / "report.html")
        print(f"A report of {len(large.rows):,} runs: {time.perf_counter() - began:.1f} s")


if __name__ == "__main__":
    main()
