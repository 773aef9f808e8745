"""What the panel says of a task."""

import time
from dataclasses import dataclass, field

_SILENCE_SECONDS = 15


@dataclass
class Status:
    """Each task has its own, and may write to it from any thread."""

    running: bool = False
    stage: str = ""
    fraction: float = 0.0
    detail: str = ""
    messages: list[tuple[str, str]] = field(default_factory=list)
    """Icon and text."""
    failure: str = ""
    on_closing: str = ""
    """What closing Blender now would do to the task."""
    cancelled: bool = False
    """Whether the user stopped it. If Blender only lets go of a task, its job goes on."""
    _began: float = 0.0
    _first_fraction: float = 0.0
    """A job that is picked up is first seen partway through a stage."""
    _moved: float = 0.0

    def tell(self, stage: str, fraction: float = 0.0, detail: str = "") -> None:
        self._moved = time.monotonic()
        if stage != self.stage:
            self._began, self._first_fraction = self._moved, fraction
        self.stage, self.fraction, self.detail = stage, fraction, detail

    def warn(self, text: str) -> None:
        self.messages.append(("ERROR", text))

    @property
    def outlook(self) -> str:
        """The line below the progress bar."""
        silence, spent = time.monotonic() - self._moved, self._moved - self._began
        if self.detail:
            return self.detail
        if silence > _SILENCE_SECONDS:
            return f"No progress for {_duration(silence)}"
        if spent < 1 or (gained := self.fraction - self._first_fraction) < 0.03:
            return "Estimating the time left"
        return f"About {_duration(max(spent * (1 - self.fraction) / gained - silence, 1))} left in this step"


def _duration(seconds: float) -> str:
    return f"{seconds:.0f} s" if seconds < 90 else f"{seconds / 60:.0f} min"
