"""`agent` on one mounted Secret, beside the x509-certificate-exporter that X509_EXPORTER names."""

import contextlib
import os
import random
import select
import statistics
import subprocess
import tempfile
import time
import urllib.request
from datetime import timezone
from pathlib import Path
from typing import Callable, Iterator, Optional

from bench.figures import Figure, cpu_ms, family, memory_mib
from support import binary, pki
from support.cluster import Cluster
from support.volume import write_volume
from support.wait import wait_until

CHANGES = 8
# The exporter's polling period. Changes fall at evenly spread points of it, in random order.
PERIOD = 30
IDLE_SECONDS = 60


@contextlib.contextmanager
def _running(*command: object) -> Iterator[subprocess.Popen]:
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, stderr=subprocess.DEVNULL,
                          env=binary.environment(), bufsize=0) as process:
        try:
            yield process
        finally:
            process.kill()


def _await_line(agent: subprocess.Popen, leaf: pki.Identity) -> None:
    wanted = leaf.certificate.not_valid_after.strftime("%Y-%m-%dT%H:%M:%SZ").encode()
    seen = b""
    while wanted not in seen:
        assert agent.stdout and select.select([agent.stdout], [], [], 120)[0], "the agent missed a change"
        seen += agent.stdout.read(65536)


def _await_metric(port: int, leaf: pki.Identity) -> None:
    wanted = leaf.certificate.not_valid_after.replace(tzinfo=timezone.utc).timestamp()

    def shown() -> bool:
        with contextlib.suppress(OSError), urllib.request.urlopen(f"http://127.0.0.1:{port}/metrics") as page:
            return any(line.startswith(b"x509_cert_not_after") and float(line.split()[-1]) == wanted
                       for line in page)
        return False

    wait_until(shown, "the exporter to show the certificate", 4 * PERIOD)


def _observe(pid: int, folder: Path, first: pki.Identity, seen: Callable[[pki.Identity], None],
             spread: float) -> tuple[float, float, float]:
    """Memory is read before the changes, whose frequent scrapes would inflate the exporter's."""
    seen(first)
    cpu_before = cpu_ms(family(pid))
    time.sleep(IDLE_SECONDS)
    cpu = cpu_ms(family(pid)) - cpu_before
    delays = []
    memory = memory_mib(family(pid), "Rss")
    for number, step in enumerate(random.sample(range(CHANGES), CHANGES)):
        leaf = pki.leaf(first.issuer, not_after=400 + number)
        files = leaf.tls_files()
        time.sleep(spread * (step + 0.5) / CHANGES)
        started = time.perf_counter()
        write_volume(folder, files)
        seen(leaf)
        delays.append((time.perf_counter() - started) * 1000)
    return memory, cpu, statistics.mean(delays)


def _ours(folder: Path, first: pki.Identity) -> tuple[float, float, float]:
    with _running(*binary.COMMAND, "agent", "--secret", folder, "--output", "json") as agent:
        return _observe(agent.pid, folder, first, lambda leaf: _await_line(agent, leaf), spread=2)


def _peer(program: str, folder: Path, first: pki.Identity) -> tuple[float, float, float]:
    port = binary.free_port()
    # It skips a file whose link is unchanged, so through tls.crt itself it would never see a swap.
    data = folder / "..data"
    with _running(program, "--listen-address", f"127.0.0.1:{port}", "--watch-file", data / "tls.crt",
                  "--watch-file", data / "ca.crt") as exporter:
        return _observe(exporter.pid, folder, first, lambda leaf: _await_metric(port, leaf), spread=PERIOD)


def measure(_cluster: Cluster) -> list[Figure]:
    """Runs in the cluster's network, as every peer does."""
    first = pki.leaf(pki.ca())
    program = os.environ.get("X509_EXPORTER")
    peer: tuple[Optional[float], ...] = (None,) * 3
    with tempfile.TemporaryDirectory(dir="/dev/shm") as root:
        ours = _ours(write_volume(Path(root, "ours"), first.tls_files()), first)
        if program:
            peer = _peer(program, write_volume(Path(root, "peer"), first.tls_files()), first)
    return [Figure("`agent` on one Secret: RSS of all its processes", "MiB", ours[0], peer[0], 8),
            Figure("The same, idle: CPU a minute", "ms", ours[1], peer[1]),
            Figure("A changed certificate seen, on average", "ms", ours[2], peer[2], 1000)]
