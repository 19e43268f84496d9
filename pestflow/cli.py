"""The command line."""

import sys

import typer

from pestflow.commands.init import init
from pestflow.commands.inspect import inspect
from pestflow.commands.predict import predict
from pestflow.commands.run import run
from pestflow.commands.serve import serve
from pestflow.commands.stage import stage
from pestflow.commands.study import study
from tasks import telemetry
from tasks.failures import PREFIX, explain

app = typer.Typer(
    help="From field photos to aphid counters and leaf disease classifiers.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,  # importing Rich would double the time that --help takes
)
for command in (init, run, serve, inspect, predict, study):
    app.command()(command)
app.command(hidden=True)(stage)


def main() -> None:
    telemetry.turn_off()
    try:
        app()
    except Exception as error:
        if (line := explain(error)) is None:
            raise
        sys.exit(PREFIX + line)
