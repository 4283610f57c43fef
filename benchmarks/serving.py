"""A warm request to `mvrag serve` beside a cold `mvrag generate`, and the server under many clients.

python -m benchmarks.serving --workdir work
"""

import argparse
import hashlib
import json
import statistics
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import httpx2
import psutil

from benchmarks.measure import BIN, measure

ROUNDS, WARM_PER_ROUND, PARTS = 3, 3, 5


def prompts_of(workdir: Path) -> list[str]:
    rows = map(json.loads, (workdir / "manifests/benchmark.jsonl").read_text().splitlines()[1:])
    return [row["facts"]["caption"] for row in rows if row["facts"].get("split") == "unseen"]


def views(url: str, prompt: str, seed: int, alpha: float | None = None) -> list[bytes]:
    """From the name to the four downloaded views, with retrieval."""
    with httpx2.Client(base_url=url, timeout=120) as api:
        order = {"prompt": prompt, "seeds": [seed], "alpha": alpha}
        job = api.post("/api/jobs", json=order).raise_for_status().json()
        while job["state"] in ("queued", "running"):
            job = api.get(f"/api/jobs/{job['id']}?wait=60").json()
        if [(one["prompt"], one["seed"]) for one in job["results"]] != [(prompt, seed)]:
            raise SystemExit(f"Asked for {prompt!r} with seed {seed}, and got {job}")
        return [api.get(job["results"][0]["files"][f"view_{index}.png"]).content for index in range(4)]


def cpu_seconds(process: psutil.Process) -> float:
    return sum(process.cpu_times()[:2])


def cold_and_warm(url: str, server: psutil.Process, workdir: Path, prompts: list[str], alpha: float | None) -> None:
    """Each request has a name that the server was not asked for just before."""
    cold, warm = [], []
    for seed in range(ROUNDS):
        for prompt in (prompts[(seed * WARM_PER_ROUND + number) % len(prompts)] for number in range(WARM_PER_ROUND)):
            started, used = time.perf_counter(), cpu_seconds(server)
            served = views(url, prompt, seed, alpha)
            warm.append((time.perf_counter() - started, cpu_seconds(server) - used))
        with tempfile.TemporaryDirectory() as out:
            command = [BIN / "mvrag", "generate", prompt, "--workdir", workdir, "--seed", str(seed), "--out", out]
            cold.append(measure(command if alpha is None else [*command, "--alpha", str(alpha)])[:2])
            if served != [file.read_bytes() for file in sorted(Path(out).glob("*/view_?.png"))]:
                raise SystemExit(f"The server and the command gave different views of {prompt!r}.")
    print("α measured:" if alpha is None else "α given:")
    for column, unit in enumerate(("s", "CPU-s")):
        slow, quick = (statistics.median(row[column] for row in rows) for rows in (cold, warm))
        print(f"Cold {slow:.2f} {unit}, warm {quick:.2f} {unit}: 1/{slow / quick:.1f}, with identical views")


def under_load(url: str, server: psutil.Process, prompts: list[str], requests: int, clients: int) -> None:
    seeds, started, used = range(1000, 1000 + requests), time.perf_counter(), cpu_seconds(server)
    names, digests = [prompts[seed % len(prompts)] for seed in seeds], []
    with ThreadPoolExecutor(clients) as pool:
        for pictures in pool.map(partial(views, url), names, seeds):
            digests.append(hashlib.sha256(b"".join(pictures)).digest())
            if len(digests) % max(1, requests // PARTS) == 0:
                memory = server.memory_info().rss / 2**20
                print(f"After {len(digests)}: {memory:.0f} MB, {server.num_fds()} open files", flush=True)
    seconds, used = time.perf_counter() - started, cpu_seconds(server) - used
    print(f"{requests} requests from {clients} clients: {len(set(digests))} distinct results,", end=" ")
    print(f"each with its own prompt and seed, in {seconds:.0f} s and {used:.0f} CPU-s")
    again = range(0, requests, max(1, requests // PARTS))
    same = sum(hashlib.sha256(b"".join(views(url, names[at], seeds[at]))).digest() == digests[at] for at in again)
    print(f"{same} of {len(again)} are identical when asked for alone")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--workdir", type=Path, required=True, help="a finished work folder, such as the demo's")
    parser.add_argument("--requests", type=int, default=200)
    parser.add_argument("--clients", type=int, default=8)
    options = parser.parse_args()
    prompts = prompts_of(options.workdir)
    with tempfile.TemporaryDirectory() as out:
        command = [BIN / "mvrag", "serve", "--workdir", options.workdir, "--port", "0", "--out", f"{out}/served"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
            try:
                if not (url := process.stdout.readline().strip()):
                    raise SystemExit("The server did not start.")
                server = psutil.Process(process.pid)
                print(f"Start: {(used := cpu_seconds(server)):.1f} CPU-s")
                views(url, prompts[-1], 0)
                print(
                    f"First request: {cpu_seconds(server) - used:.2f} CPU-s, {server.memory_info().rss / 2**20:.0f} MB"
                )
                for alpha in (None, 0.5):
                    cold_and_warm(url, server, options.workdir, prompts, alpha)
                under_load(url, server, prompts, options.requests, options.clients)
            finally:
                process.terminate()


if __name__ == "__main__":
    main()
