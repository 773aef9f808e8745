"""Measures a server that it starts on loopback: its overhead, a slow link, cancelling, and eight clients at once."""

import argparse
import asyncio
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from statistics import median

import cv2
import psutil

from backend.demo.scene import orbit_camera, trace
from backend.inputs.reading import read_inputs
from backend.pipeline import reconstruct
from protocol.client import Client, wait
from protocol.connection import Connection
from protocol.events import Event, Notice, Progress, Result, Stage
from protocol.messages import Job, new_job_id
from protocol.scene import Photo
from protocol.settings import Quality, Settings

LINK_BYTES_PER_SECOND, LINK_DELAY_SECONDS = 10e6 / 8, 0.1
CLIENTS, JOBS_EACH = 8, 5


def run(connection: Connection, views: list[Photo], settings: Settings) -> list[tuple[float, Event]]:
    """Each event, with the seconds from the start."""
    began, job = time.perf_counter(), new_job_id()
    with Client(connection) as client:
        wait(client.submit(job, Job(views, settings)))
        events = [(time.perf_counter() - began, event) for event in client.follow(job) if event]
        wait(client.forget(job))
    return events


def overhead(connection: Connection, views: list[Photo]) -> None:
    local, remote = [], []
    for _ in range(6):
        began = time.perf_counter()
        list(reconstruct(views, Settings()))
        local.append(time.perf_counter() - began)
        remote.append(run(connection, views, Settings())[-1][0])
    here, there = median(local[1:]), median(remote[1:])  # the first round warms both up
    print(f"In process {here:.2f} s, through the server {there:.2f} s: {there / here - 1:+.1%}")


def cancelling(connection: Connection, views: list[Photo]) -> None:
    """The server answers a cancel only after the job's process has ended."""
    with Client(connection) as client:
        for stage in (Stage.DEPTH, Stage.SURFACE, Stage.FIT):
            wait(client.submit(job := new_job_id(), Job(views, Settings())))
            next(event for event in client.follow(job) if isinstance(event, Progress) and event.stage == stage)
            began = time.perf_counter()
            wait(client.forget(job))
            print(f"Cancel in {stage}: {time.perf_counter() - began:.2f} s")


async def throttle(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    loop = asyncio.get_running_loop()
    free = loop.time()
    while data := await reader.read(2**14):
        free = max(free, loop.time() - 0.01) + len(data) / LINK_BYTES_PER_SECOND
        loop.call_at(free + LINK_DELAY_SECONDS, writer.write, data)
        await asyncio.sleep(free - loop.time())
    loop.call_later(2 * LINK_DELAY_SECONDS, writer.close)


def slow_link(connection: Connection, views: list[Photo]) -> None:
    async def relay(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        far_reader, far_writer = await asyncio.open_connection(connection.host, connection.port)
        await asyncio.gather(throttle(reader, far_writer), throttle(far_reader, writer), return_exceptions=True)

    loop = asyncio.new_event_loop()
    port = loop.run_until_complete(asyncio.start_server(relay, "127.0.0.1", 0)).sockets[0].getsockname()[1]
    threading.Thread(target=loop.run_forever, daemon=True).start()
    events = run(replace(connection, port=port), views, Settings())
    arrivals = [f"{type(e).__name__} at {at:.1f} s" for at, e in events if not isinstance(e, Progress | Notice)]
    result = events[-1][1]
    assert isinstance(result, Result)
    print(f"At 10 Mbit/s, 100 ms each way: {', '.join(arrivals)}; fit {result.report.stage_seconds[Stage.FIT]:.1f} s")


def crowd(connection: Connection, server: psutil.Process) -> None:
    cameras = [orbit_camera(azimuth, 30, 200, 150) for azimuth in (-15, 0, 15)]
    pictures = [cv2.imencode(".png", trace(camera)[0])[1].tobytes() for camera in cameras]
    memory: list[tuple[int, int]] = []

    def one_job(number: int) -> str:
        views = [Photo(f"job {number}", *pair) for pair in zip(pictures, cameras, strict=True)]
        result = run(connection, views, Settings(quality=Quality.DRAFT, seed=number))[-1][1]
        assert isinstance(result, Result)
        memory.append((server.memory_info().rss, max(child.memory_info().rss for child in server.children())))
        return "own" if (result.report.settings.seed, result.views[0].name) == (number, views[0].name) else "crossed"

    began = time.perf_counter()
    with ThreadPoolExecutor(CLIENTS) as pool:
        outcomes = Counter(pool.map(one_job, range(CLIENTS * JOBS_EACH)))
    print(f"{CLIENTS} clients, {time.perf_counter() - began:.1f} s: {dict(outcomes)}")
    for name, sizes in zip(("server", "worker"), zip(*memory, strict=True), strict=True):
        print(f"  {name} MB after every tenth job:", *(round(size / 1e6) for size in sizes[9::10]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scene", type=Path)
    views = read_inputs([parser.parse_args().scene])
    with tempfile.TemporaryDirectory() as folder:
        command = sys.executable, "-m", "backend.serve", "--port=0", f"--data={folder}"
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
            try:
                assert server.stdout is not None
                connection = Connection.parse(server.stdout.readline())
                crowd(connection, psutil.Process(server.pid))
                overhead(connection, views)
                slow_link(connection, views)
                cancelling(connection, views)
            finally:
                server.terminate()


if __name__ == "__main__":
    main()
