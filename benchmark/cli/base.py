"""The command group, its exit codes, and the options that commands share."""

import io
import sys
from enum import IntEnum
from typing import Any

import click

from benchmark.core.defaults import DEFAULT_DB
from benchmark.core.version import VERSION


class Exit(IntEnum):
    DONE = 0
    GATE_FAILED = 1
    BAD_INPUT = 2
    INCOMPLETE = 3
    INCONCLUSIVE = 4
    INTERRUPTED = 130


class _Bench(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        from benchmark.core.errors import BenchError
        from benchmark.text.display import visible

        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper):  # models write more than a locale can show
                stream.reconfigure(errors="backslashreplace")
        try:
            return super().invoke(ctx)
        except BenchError as error:
            click.echo(f"error: {visible(str(error))}", err=True)
            ctx.exit(Exit.BAD_INPUT)
        except KeyboardInterrupt:
            click.echo("\nInterrupted. The same command goes on from here.", err=True)
            ctx.exit(Exit.INTERRUPTED)


@click.group(cls=_Bench, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(VERSION, prog_name="attacker-bench")
def main() -> None:
    """Compare attacker models for authorised red teaming.

    Start with `bench init`, then `bench run matrix.yaml`.
    """


matrix_argument = click.argument("matrix", type=click.Path(dir_okay=False))
optional_matrix = click.argument("matrix", type=click.Path(dir_okay=False), required=False)
db_option = click.option(
    "--db",
    default=DEFAULT_DB,
    envvar="BENCH_DB",
    show_default=True,
    metavar="PATH_OR_URL",
    help="The memory: a SQLite file or a postgresql:// URL. Also read from BENCH_DB.",
)
out_option = click.option(
    "--out",
    type=click.Path(file_okay=False),
    help="The export folder.  [default: results/<name>]",
)
run_option = click.option("--run", "run_id", metavar="ID", help="A run other than the latest.")
charts_option = click.option("--charts/--no-charts", default=True, help="Draw the charts.")
transcripts_option = click.option(
    "--transcripts", is_flag=True, help="Include objectives' and models' text."
)
file_argument = click.argument("file", type=click.Path(dir_okay=False))
