"""The server, and the commands that talk to one."""

import logging
import time
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer
from platformdirs import user_data_path

from backend.cli.display import console, print_table, watch, write_and_tell
from backend.cli.options import Out, Server
from backend.serve.options import Options
from protocol.client import Client, wait
from protocol.connection import Connection
from protocol.errors import FewviewError
from protocol.events import Result
from protocol.messages import Job

_DATA = user_data_path("fewview", appauthor=False)

JobId = Annotated[str, typer.Argument(metavar="JOB", help='As "fewview jobs" lists it.')]
DiskLimit = Annotated[float, typer.Option(min=1, metavar="GB", help="For stored jobs and results.")]
HangLimit = Annotated[float, typer.Option(min=1, metavar="SECONDS", help="Without progress in a job.")]


def serve(
    host: Annotated[str, typer.Option(help="The address to listen on; 0.0.0.0 for all.")] = Options.host,
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 picks a free one.")] = Options.port,
    data: Annotated[Path, typer.Option(help="The folder for keys and jobs.")] = _DATA,
    new_keys: Annotated[bool, typer.Option("--new-keys", help="Make earlier connection strings useless.")] = False,
    disk_limit: DiskLimit = Options.disk_gigabytes,
    hang_limit: HangLimit = Options.hang_seconds,
) -> None:
    """Run jobs for Blender and for reconstruct --server. Prints the connection string."""
    from backend.serve import server

    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s", datefmt="%Y-%m-%d %H:%M:%S")
    with suppress(KeyboardInterrupt):
        server.serve(Options(data, host, port, new_keys, disk_limit, hang_limit), typer.echo)


def jobs(server: Server) -> None:
    """List the jobs that a server holds."""
    with Client(Connection.parse(server)) as client:
        rows = [
            (
                job.job,
                job.label.name,
                time.strftime("%Y-%m-%d %H:%M", time.localtime(job.submitted)),
                job.state,
                job.failure,
            )
            for job in wait(client.jobs())
        ]
    print_table(("Job", "Name", "Submitted", "State", "Cause"), rows)


def fetch(job: JobId, out: Out, server: Server) -> None:
    """Wait for a job, write its result, and then delete it from the server."""
    from backend.files.folder import check_destination

    began = time.perf_counter()
    check_destination(out)
    with Client(Connection.parse(server)) as client:
        _write_or_leave(out, watch(client.follow(job), Result), job, began)
        client.forget_quietly(job)


def forget(job: JobId, server: Server) -> None:
    """Cancel a job, or delete its result, on a server."""
    with Client(Connection.parse(server)) as client:
        if job not in [each.job for each in wait(client.jobs())]:
            raise FewviewError(f"The server has no job {job}.")
        wait(client.forget(job))


def run_remotely(connection: Connection, work: Job, out: Path, began: float) -> None:
    with Client(connection) as client, client.new_job() as job:
        wait(client.submit(job, work, out.absolute().name))
        console.print(f'The server has job {job}. If this command is cut off, "fewview fetch" gets the result.')
        _write_or_leave(out, watch(client.follow(job), Result), job, began)


def _write_or_leave(out: Path, result: Result, job: str, began: float) -> None:
    try:
        write_and_tell(out, result, began)
    except FewviewError as error:
        raise FewviewError(f'{error} The server still has it: "fewview fetch {job}" tries again.') from None
