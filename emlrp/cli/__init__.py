"""The command line. Each command is the function `command` in a module of this package.

Command modules import only typer and this package at the top, which keeps `--help` quick. This
module imports typer late, so that Ctrl-C gives a plain message from the first moment.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Annotated

from emlrp import __version__
from emlrp.cli import terminal

if TYPE_CHECKING:
    import typer

COMMANDS = (
    "solve",
    "check",
    "stress",
    "replan",
    "compare",
    "pareto",
    "whatif",
    "sweep",
    "protection",
    "foresight",
    "estimate",
    "score",
    "cover",
    "layout",
    "echelons",
    "solvers",
    "init",
    "validate",
    "cases",
    "generate",
    "export",
)


def application() -> "typer.Typer":
    import typer

    def show_version(asked: bool) -> None:
        if asked:
            print(f"emlrp {__version__}")
            raise typer.Exit

    def top(
        version: Annotated[
            bool,
            typer.Option(
                "--version", help="Show the version.", callback=show_version, is_eager=True
            ),
        ] = False,
    ) -> None:
        """Choose relief depots and plan the vehicles' routes.

        Try `emlrp solve earthquake`. The exit status is 0 with a plan, 1 with none or a failed
        check, and 2 for bad input or a request that the solver cannot take.
        """

    app = typer.Typer(
        callback=top,
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )
    for name in COMMANDS:
        app.command(name)(terminal.guarded(import_module(f"emlrp.cli.{name}").command))
    return app


def main() -> None:
    with terminal.stopping_on_signals():
        terminal.own_streams()
        try:
            application()(prog_name="emlrp")
        finally:
            terminal.report_lost_output()
