"""What studies of one plan are given."""

from emlrp.errors import InputError
from emlrp.instance import Instance
from emlrp.model import Model
from emlrp.model.model import routing_model
from emlrp.plan import Plan
from emlrp.result import Result


def model_and_plan(case: Model | Instance, given: Plan | Result) -> tuple[Model, Plan]:
    """Return the routing model of a case, and the plan.

    With a bare case, a result supplies the objective and a plan its attitude to uncertainty.

    Raises:
        InputError: An argument is of the wrong type.
        Refused: The case is of another family.
    """
    if isinstance(case, Model) or getattr(case, "family", None) != Model.family:
        case = routing_model(case, "a study of a plan")
    plan = given.checked.plan if isinstance(given, Result) else given
    if not isinstance(plan, Plan):
        raise InputError(f"the plan must be a Plan or a Result, not {type(plan).__name__}")
    if isinstance(case, Model):
        return case, plan
    objective = given.checked.goal if isinstance(given, Result) else "cost"
    return Model(case.before_events or case, objective, plan.uncertainty), plan
