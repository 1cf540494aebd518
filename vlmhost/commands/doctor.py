import dataclasses
import sys
from pathlib import Path

import click

from vlmhost.commands import options
from vlmhost.jobs.terminal.console import Console, table, write, write_json


@click.command("doctor")
@options.serial
@options.ddir
@click.option("--retest", is_flag=True, help="Run the GPU's self-test again.")
@options.gpu
@click.option(
    "--report",
    "report_file",
    type=options.path,
    metavar="FILE",
    help="Also run the self-test and a short benchmark, and write a page for a bug report.",
)
@options.as_json
@options.console
def command(
    serial: str | None,
    ddir: str,
    retest: bool,
    gpu: str | None,
    report_file: str | None,
    as_json: bool,
    console: Console,
) -> None:
    """Check this computer and the devices, and say how to mend faults.

    \b
      vlmhost doctor
      vlmhost doctor --report report.txt     with no serial, user name or address in it

    The exit status is 1 if a check failed. A warning is something that vlmhost can do without.
    """
    from vlmhost.jobs.doctor.check import all_passed, rows_of
    from vlmhost.jobs.doctor.checks import GpuCheck, examine

    if report_file is None:
        checks = list(examine(serial, ddir, GpuCheck(retest, gpu, console)))
    else:
        from vlmhost.jobs.doctor.report import write_report

        checks = write_report(Path(report_file), serial, ddir, gpu, console)
    if as_json:
        write_json({"ok": all_passed(checks), "checks": list(map(dataclasses.asdict, checks))})
    else:
        write(table(rows_of(checks)))
    if not all_passed(checks):
        sys.exit(1)
