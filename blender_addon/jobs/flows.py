"""What each kind of job does, step by step."""

import time
from dataclasses import replace

from .. import preferences, viewports
from ..protocol.client import wait
from ..protocol.errors import FewviewError
from ..protocol.messages import Job, Remesh, Summary, new_job_id
from ..protocol.settings import Settings
from ..results import evidence
from ..results.arrival import Arrival
from ..results.collection import result_of_job, scene_by_id
from ..service import access
from ..status import Status
from ..steps import Steps, offload
from ..views.gathering import Gathering
from .conversation import converse


def reconstruct(scene: int, views: Gathering, settings: Settings, follow: bool, status: Status) -> Steps[str]:
    began, status.on_closing = time.monotonic(), "Keep Blender open until the views are sent."
    backend, _ = yield from _connect(status)
    job, work = new_job_id(), Job((yield from views.photos(status)), settings)
    # Photos alone have no place in the scene, so their result must be given one, and be pointed out.
    arrival = Arrival(scene, job, views.name, aside=not views.posed, look=not views.posed)
    yield from converse(
        backend, job, status, lambda client: client.submit(job, work, views.name), arrival.show if follow else None
    )
    if not follow:
        return f"The backend has job {job}. {backend.on_closing}"
    viewports.push_undo("Reconstruct")
    return f"Done in {time.monotonic() - began:.0f} s."


def mesh_again(arrival: Arrival, kept: evidence.Kept, settings: Settings, status: Status) -> Steps[str]:
    backend, _ = yield from _connect(status)
    job, work = new_job_id(), Remesh((yield from offload(kept.read)), replace(settings, quality=kept.quality))
    name = f"Mesh of {arrival.name}"
    yield from converse(backend, job, status, lambda client: client.submit(job, work, name, arrival.job), arrival.show)
    viewports.push_undo("Mesh Again")
    return "The new mesh is ready."


def pick_up(scene: int, wanted: str, status: Status) -> Steps[str]:
    """Into what had arrived of the job, if the scene was saved with that."""
    backend, jobs = yield from _connect(status)
    job, label = (found := _chosen(jobs, wanted)).job, found.label
    into = result_of_job(scene_by_id(scene), label.mesh_for or job)
    if label.mesh_for and not into:
        raise FewviewError(f'"{label.name}" belongs to a result that is not in this scene. Open its file first.')
    arrival = Arrival(scene, job, label.name, into, aside=not label.posed, look=True)
    yield from converse(backend, job, status, None, arrival.show)
    viewports.push_undo("Pick Up")
    return f'Picked up "{label.name}".'


def discard(wanted: str, status: Status) -> Steps[str]:
    def forget() -> None:
        with backend.client() as client:
            wait(client.forget(found.job))

    backend, jobs = yield from _connect(status)
    found = _chosen(jobs, wanted)
    yield from offload(forget)
    return f'Discarded "{found.label.name}".'


def _connect(status: Status) -> Steps[tuple[access.Access, list[Summary]]]:
    """A backend that cannot be reached shows before the renders, which may be long."""
    status.tell("Connecting")
    backend = yield from access.connect()
    _, jobs = yield from offload(backend.ask)
    preferences.save()  # after a crash, the connection string is the way back to the job
    return backend, jobs


def _chosen(jobs: list[Summary], wanted: str) -> Summary:
    if found := [each for each in jobs if wanted in (each.job, each.label.name)]:
        return found[0]
    held = ", ".join(f'{each.job} ("{each.label.name}")' for each in jobs) or "none"
    raise FewviewError(f'The backend has no job "{wanted}". It has {held}.')
