"""The backend's jobs that nobody here is following."""

import time
from typing import Any

from ..protocol.messages import State, Summary
from ..service import probe
from .parts import paragraph

_MOST = 6
_LOOKS = {
    State.QUEUED: ("SORTTIME", "Waiting"),
    State.RUNNING: ("PLAY", "Running"),
    State.DONE: ("CHECKMARK", "Finished"),
    State.FAILED: ("CANCEL", "Failed"),
}


def draw_jobs(layout: Any, context: Any) -> None:
    """The newest first."""
    jobs = [job for job in reversed(probe.jobs) if job.state in _LOOKS]
    for job in jobs[:_MOST]:
        _draw_job(layout.box().column(align=True), context, job)
    if jobs[_MOST:]:
        layout.label(text=f"and {len(jobs) - _MOST} older jobs")


def _draw_job(column: Any, context: Any, job: Summary) -> None:
    icon, state = _LOOKS[job.state]
    column.label(text=job.label.name or job.job, icon=icon, translate=False)
    sent = time.strftime("%d %b %H:%M", time.localtime(job.submitted))
    paragraph(column, context, f"{state}, sent {sent}. {job.failure}", "BLANK1")
    column.separator()
    row = column.row(align=True)
    if job.state != State.FAILED:
        row.operator("fewview.pick_up", icon="IMPORT").job = job.job
    row.operator("fewview.discard", icon="TRASH").job = job.job
