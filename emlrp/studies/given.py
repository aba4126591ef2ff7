"""What studies of one plan are given."""

from emlrp.errors import InputError
from emlrp.instance import Instance
from emlrp.model import Model
from emlrp.plan import Plan
from emlrp.result import Result


def model_and_plan(case: Model | Instance, given: Plan | Result) -> tuple[Model, Plan]:
    """With a bare case, a result brings its objective and a plan its attitude to uncertainty."""
    plan = given.checked.plan if isinstance(given, Result) else given
    if not isinstance(plan, Plan):
        raise InputError(f"the plan must be a Plan or a Result, not {type(plan).__name__}")
    if isinstance(case, Model):
        return case, plan
    if not isinstance(case, Instance):
        raise InputError(f"the case must be an Instance or a Model, not {type(case).__name__}")
    objective = given.checked.goal if isinstance(given, Result) else "cost"
    return Model(case.before_events or case, objective, plan.uncertainty), plan
