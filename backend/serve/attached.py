"""A private server for one program, such as Blender: `python -m backend.serve.attached FOLDER`.

It makes the folder and prints its connection string. When its standard input closes, as it does even if the owner
crashes, it stops and deletes the folder.
"""

import _thread
import logging
import os
import shutil
import signal
import sys
import threading
from contextlib import suppress
from pathlib import Path

from backend.serve.options import Options
from backend.serve.server import serve


def main(folder: Path) -> None:
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s")
    folder.mkdir(mode=0o700)
    # Workers inherit standard input, and on Windows they would hang at start while it is being read.
    owner = os.dup(0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    signal.signal(signal.SIGINT, signal.default_int_handler)  # the owner may have been started with it ignored
    with suppress(KeyboardInterrupt):
        threading.Thread(target=_follow, args=(owner,), daemon=True).start()
        serve(Options(folder, port=0), lambda text: print(text, flush=True))
    shutil.rmtree(folder)


def _follow(owner: int) -> None:
    os.read(owner, 1)
    _thread.interrupt_main()


if __name__ == "__main__":
    main(Path(sys.argv[1]))
