"""An estimate of each row's class, such as its disaster level."""

from dataclasses import dataclass

from emlrp.instance.parts import Floats
from emlrp.learn.prediction import Prediction
from emlrp.learn.rewriting import Columns


@dataclass(frozen=True, eq=False, repr=False)
class Levels(Prediction):
    support: Floats  # row x class; the largest wins

    @property
    def level(self) -> list[str]:
        return [self.dataset.examples.classes[k] for k in self.support.argmax(axis=1)]

    @property
    def added(self) -> Columns:
        return {"level": self.level}
