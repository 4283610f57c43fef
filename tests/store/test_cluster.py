import json
import os
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from mvrag.common import MVRAGError
from mvrag.config import ComputeSettings, RetrievalSettings
from mvrag.retrieval.bm25 import BM25
from mvrag.store import Item, Store
from tests.support.tasks import Shout, jobs

ROOT = Path(__file__).parents[2]


def test_ray_gives_the_local_outputs_although_a_worker_is_killed(store, tmp_path):
    words = [f"word{index}" for index in range(60)]
    # Without all of these, Ray contacts outside addresses. The folder's name must be short, for its sockets.
    with tempfile.TemporaryDirectory() as home:
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")
        private = {
            "HOME": home,
            "RAY_TMPDIR": home,
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:9/",
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
            "RAY_health_check_period_ms": "500",
            "PYTHONPATH": str(ROOT),
        }
        isolated = ["unshare", "--net"] if os.geteuid() == 0 else []
        command = [*isolated, sys.executable, "-m", "tests.support.ray_cluster", tmp_path / "ray", *words]
        done = subprocess.run(command, env=os.environ | private, capture_output=True, text=True, timeout=400)
    assert done.returncode == 0, done.stderr
    outcome = json.loads(done.stdout.splitlines()[-1])
    local = store.map(Shout(), jobs(*words))
    assert outcome["items"] == [[item.key, (store.folder(item) / "text.txt").read_text()] for item in local]
    assert outcome["done_at_kill"] < len(words)
    retriever = BM25(RetrievalSettings(), tmp_path / "ray").open(Item(**outcome["index"]))
    assert next(retriever.search("word7", 1)).photo["id"] == "word7" and not outcome["java_here"]
    assert "no node with a CPU and 1 GPU" in outcome["without_gpu"]


def test_a_wrong_address_fails_at_once(store):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        settings = ComputeSettings(ray_address=f"127.0.0.1:{unused.getsockname()[1]}")
        with pytest.raises(MVRAGError, match="No Ray cluster answers"):
            Store(store.workspace, settings).map(Shout(), jobs("a"))
