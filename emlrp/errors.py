"""Errors that a user can act on. The command line prints them without a traceback."""


class EmlrpError(Exception):
    """The base of every error that emlrp raises on purpose."""


class InputError(EmlrpError, ValueError):
    """Bad input. Each problem names its file, row and cause."""

    def __init__(self, *problems: str, notes: tuple[str, ...] = ()) -> None:
        super().__init__(*problems)
        self.problems = problems
        self.notes = notes  # warnings and assumptions that arose before the error

    def __str__(self) -> str:
        return "\n".join(self.problems)


class Refused(EmlrpError):
    """A valid request that the chosen method cannot take. The message says what would work."""


class FailedCheck(EmlrpError):
    """A solver returned a plan that the checker rejects, so the plan is withheld."""
