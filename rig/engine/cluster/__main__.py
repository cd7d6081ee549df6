"""A member of a cluster. Its parent pickles its orders to standard input, which it dies without."""

import os
import pickle
import sys
from collections.abc import Callable
from threading import Thread
from typing import Any

from rig.engine.cluster.coordinator import Coordinator
from rig.engine.cluster.worker import Worker
from rig.faults import FaultPlan


def listen(obey: Callable[[Any], None]) -> None:
    try:
        while True:
            obey(pickle.load(sys.stdin.buffer))
    finally:
        os._exit(1)


def main(name: str) -> None:
    sys.path[:] = pickle.load(sys.stdin.buffer)
    job, prelude, armed = pickle.load(sys.stdin.buffer)
    if prelude:
        prelude()
    faults = FaultPlan(job.journal(name))
    for fault in armed:
        faults.arm(fault)
    if name == "coordinator":
        member: Any = Coordinator(job, faults)
    else:
        member = Worker(job, int(name.removeprefix("worker-")), faults)

    def obey(order: Any) -> None:
        (member.rescale if isinstance(order, int) else faults.arm)(order)

    Thread(target=listen, args=(obey,), daemon=True).start()
    member.run()


if __name__ == "__main__":
    try:
        main(sys.argv[1])
    except BaseException:
        sys.excepthook(*sys.exc_info())
        os._exit(1)
    # An ordinary exit would trip over the thread that is reading standard input.
    os._exit(0)
