"""What a job's report says about how it went."""

import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from protocol.events import Event, Notice, Progress


@dataclass
class Log:
    seconds: dict[str, float] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)

    def following(self, events: Iterable[Event]) -> Iterator[Event]:
        """Passes the events on. Time counts towards the stage that last told its progress."""
        stage, since = None, time.perf_counter()
        for event in events:
            if isinstance(event, Progress):
                now = time.perf_counter()
                if stage:
                    self.seconds[stage] = round(self.seconds.get(stage, 0) + now - since, 4)
                stage, since = event.stage.value, now
            elif isinstance(event, Notice) and event.warning:
                self.warnings.append(event.text)
            yield event
