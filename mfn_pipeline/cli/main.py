"""The command's entry point, where every failure becomes one line."""

import logging
import signal
import sys
from typing import Annotated

import typer

from mfn_pipeline import __version__
from mfn_pipeline.cli.audit import audit
from mfn_pipeline.cli.batch import batch
from mfn_pipeline.cli.clean import clean
from mfn_pipeline.cli.colmap import colmap
from mfn_pipeline.cli.demo import demo
from mfn_pipeline.cli.doctor import doctor
from mfn_pipeline.cli.evaluate import evaluate
from mfn_pipeline.cli.train import export, label, train
from mfn_pipeline.engines.watchdog import exit_on_hang
from mfn_pipeline.errors import FAILED, MfnError

app = typer.Typer(
    help="Remove people and vehicles from camera images, and fill in the street behind them.",
    add_completion=False,
    no_args_is_help=True,
    # Its tracebacks can print local variables, and so pixels.
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (clean, batch, colmap, audit, demo, doctor, label, train, export):
    app.command()(command)
app.command("eval")(evaluate)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"mfn {__version__}")
        raise typer.Exit


@app.callback()
def _common_options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the release."),
    ] = False,
) -> None:
    pass


def main() -> None:
    logging.basicConfig(format="%(message)s")
    logging.getLogger("mfn_training").setLevel(logging.INFO)
    logging.getLogger("timm").setLevel(logging.ERROR)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    exit_on_hang()
    try:
        app()
    except (MfnError, OSError) as error:
        print("error:", " ".join(str(error).split("\n")), file=sys.stderr)
        sys.exit(FAILED)
