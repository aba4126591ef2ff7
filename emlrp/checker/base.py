"""What the verdict on a plan has, whatever its model."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from emlrp.checker.ledger import Violation
from emlrp.instance import Instance
from emlrp.instance.parts import Bools
from emlrp.wording import counted, number


class BaseVerdict:
    """A checked plan with its totals. It is true if the plan breaks no rule.

    Attributes:
        family: The name of the plan's model, as in the setting `model`.
        instance: The case.
        plan: The plan, with what the check adds to its decisions.
        violations: The rules that it breaks.
        opened: Whether each depot is open.
        goal: What `objective` measures.
        objective: The objective's value.
        cost: The plan's cost.
        options: The model's options, which are needed to check the plan in the same way again.
        notes: What the case and the model assume.
    """

    family: ClassVar[str]

    if TYPE_CHECKING:  # a subclass has each of these as an attribute or as a property

        @property
        def instance(self) -> Instance: ...
        @property
        def plan(self) -> Any: ...
        @property
        def violations(self) -> tuple[Violation, ...]: ...
        @property
        def opened(self) -> Bools: ...
        @property
        def goal(self) -> object: ...
        @property
        def objective(self) -> float: ...
        @property
        def cost(self) -> float: ...
        @property
        def options(self) -> Mapping[str, Any]: ...
        @property
        def notes(self) -> tuple[str, ...]: ...

    @property
    def ok(self) -> bool:
        """Whether the plan breaks no rule."""
        return not self.violations

    def __bool__(self) -> bool:
        return self.ok

    @property
    def open(self) -> tuple[str, ...]:
        """The ids of the open depots."""
        return tuple(self.instance.depots.ids[depot] for depot in np.flatnonzero(self.opened))

    def __repr__(self) -> str:
        state = "ok" if self.ok else counted(len(self.violations), "violation")
        lines = "".join(f"\n  {violation}" for violation in self.violations[:20])
        return f"<Verdict: {state}, {self.goal} {number(self.objective)}{lines}>"
