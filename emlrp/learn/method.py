"""The choices of how to learn, checked before any work is done."""

from collections.abc import Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from numbers import Integral

from emlrp.errors import InputError, Refused
from emlrp.solvers.limits import valid_limits
from emlrp.wording import suggestion

TUNERS = ("grid", "ga", "pso", "pso-momentum")
USUAL_LEARNERS = (
    "linear",
    *(f"{family}-{kernel}" for family in ("svm", "lssvm") for kernel in ("rbf", "poly", "mixed")),
    "network",
)
RADIAL_NETWORKS = ("rbf-ants", "rbf-kmeans")
_MOST_EVALUATIONS = 10_000

Names = str | Sequence[str] | None


@dataclass(frozen=True)
class Method:
    learners: tuple[str, ...]
    tuners: tuple[str, ...]
    evaluations: int | None = None
    pca: int | None = None
    seed: int = 0

    @classmethod
    def of(
        cls, learners: Names, tuners: Names, evaluations: int | None, pca: int | None, seed: int
    ) -> "Method":
        if find_spec("sklearn") is None:
            raise Refused("learning needs scikit-learn. Install it: pip install scikit-learn")
        problems: list[str] = []
        known = USUAL_LEARNERS + RADIAL_NETWORKS
        method = cls(
            _among("learner", names(learners), known, USUAL_LEARNERS, problems) or USUAL_LEARNERS,
            _among("tuner", names(tuners), TUNERS, TUNERS, problems) or ("pso",),
            evaluations,
            pca,
            valid_limits({"seed": seed})["seed"],
        )
        problems += out_of_range("evaluations", evaluations, _MOST_EVALUATIONS)
        problems += out_of_range("pca", pca, 1000)
        if problems:
            raise InputError(*problems)
        return method


def names(given: Names) -> list[str]:
    """From a list, or from one text with commas."""
    parts = given.split(",") if isinstance(given, str) else () if given is None else given
    return list(dict.fromkeys(filter(None, (str(part).strip() for part in parts))))


def out_of_range(name: str, value: int | None, most: int) -> list[str]:
    if value is None or (isinstance(value, Integral) and 1 <= value <= most):
        return []
    return [f"{name} must be a whole number from 1 to {most:,}, not {value!r}"]


def _among(
    what: str, asked: list[str], known: tuple[str, ...], every: tuple[str, ...], problems: list[str]
) -> tuple[str, ...]:
    asked = [one for name in map(str.lower, asked) for one in (every if name == "all" else [name])]
    problems += [
        f"there is no {what} {name!r}{suggestion(name, known)}. There are: {', '.join(known)}"
        for name in asked
        if name not in known
    ]
    return tuple(dict.fromkeys(asked))
