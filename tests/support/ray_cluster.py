"""Maps over a two-worker Ray cluster, kills one worker midway, and prints the outcome as JSON."""

import fcntl
import json
import os
import socket
import struct
import sys
import threading
import time
from dataclasses import asdict
from pathlib import Path

from ray.cluster_utils import Cluster

from mvrag.common import MVRAGError
from mvrag.config import ComputeSettings, RetrievalSettings
from mvrag.retrieval.bm25 import BM25
from mvrag.store import Store, Workspace
from tests.support.tasks import Shout, jobs

SIOCSIFFLAGS, IFF_UP = 0x8914, 1


def main(workdir, words):
    if os.geteuid() == 0:
        # A new network namespace starts with its loopback down.
        fcntl.ioctl(socket.socket(), SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
    small = {"object_store_memory": 80_000_000, "include_dashboard": False}
    cluster = Cluster(initialize_head=True, head_node_args={"num_cpus": 0, **small})
    try:
        victim, _ = (cluster.add_node(num_cpus=1, **small) for _ in range(2))
        workspace = Workspace.create(Path(workdir))

        def kill_once_both_work():
            while len({json.loads(p.read_text())["facts"]["pid"] for p in done(workspace)}) < 2:
                time.sleep(0.02)
            outcome["done_at_kill"] = len(done(workspace))
            cluster.remove_node(victim, allow_graceful=False)

        outcome = {}
        threading.Thread(target=kill_once_both_work, daemon=True).start()
        items = Store(workspace, ComputeSettings(ray_address=cluster.address)).map(Shout(delay=0.15), jobs(*words))
        outcome["items"] = [[item.key, (workspace.folder(item.key) / "text.txt").read_text()] for item in items]
        on_ray = Store(workspace, ComputeSettings(ray_address=cluster.address))
        photos = [{"id": word, "caption": word} for word in words]
        outcome["index"] = asdict(BM25(RetrievalSettings(), workspace.root).index(on_ray, photos))
        outcome["java_here"] = "jnius" in sys.modules
        Shout.spreads_over_gpus = True
        try:
            Store(workspace, ComputeSettings(ray_address=cluster.address, gpus_per_worker=1)).map(Shout(), jobs("new"))
        except MVRAGError as error:
            outcome["without_gpu"] = str(error)
        print(json.dumps(outcome))
    finally:
        cluster.shutdown()


def done(workspace):
    return [path for path in workspace.store.glob("*/*/*/record.json") if not path.parent.suffix]


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2:])
