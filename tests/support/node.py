"""The machine side of the test cluster: tests/cluster/cluster, from Python."""

import contextlib
import ctypes
import fcntl
import os
import subprocess
from pathlib import Path
from typing import Iterator, Optional

from support import ROOT

SCRIPT = ROOT / "tests/cluster/cluster"
DEFAULT_FOLDER = "/var/tmp/tenantguard-cluster"
CLONE_NEWNET = 0x40000000


def add_tools_to_path() -> None:
    """Makes kubectl, helm and crane available wherever `cluster install` put them."""
    tools = subprocess.check_output([SCRIPT, "tools"], text=True).strip() + "/bin"
    if tools not in os.environ["PATH"].split(":"):
        os.environ["PATH"] += ":" + tools


class Node:
    def __init__(self, folder: Optional[Path] = None) -> None:
        self.folder = Path(folder or os.environ.get("CLUSTER_DIR") or DEFAULT_FOLDER).absolute()
        self.kubeconfig = self.folder / "admin.conf"

    def script(self, *args: str, check: bool = True) -> subprocess.CompletedProcess:
        done = subprocess.run([SCRIPT, *args], env={**os.environ, "CLUSTER_DIR": str(self.folder)},
                              stdin=subprocess.DEVNULL, capture_output=True, text=True)
        if check and done.returncode:
            raise RuntimeError(done.stderr)
        return done

    def obstacle(self) -> str:
        """Why no cluster can run here, or nothing."""
        return self.script("check", check=False).stderr.strip().removeprefix("cluster: ")

    def ensure_up(self, owner: int) -> None:
        """Reuses a cluster that is up. A new one ends with the process `owner`."""
        with open(f"{self.folder}.start.lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if self.script("pid", check=False).returncode:
                self.script("up", str(owner))

    def is_owned_by(self, owner: int) -> bool:
        with contextlib.suppress(OSError):
            return (self.folder / "owner.pid").read_text().strip() == str(owner)
        return False

    def down_if_owned_by(self, owner: int) -> None:
        if self.is_owned_by(owner):
            self.script("down")

    @contextlib.contextmanager
    def network(self) -> Iterator[None]:
        """Moves this thread, and what it starts, to where pods, Services and the registry can be reached."""
        with open("/proc/thread-self/ns/net") as outside:
            with open(f"/proc/{int(self.script('pid').stdout)}/ns/net") as inside:
                _enter(inside.fileno())
            try:
                yield
            finally:
                _enter(outside.fileno())


def _enter(descriptor: int) -> None:
    if ctypes.CDLL(None, use_errno=True).setns(descriptor, CLONE_NEWNET):
        raise OSError(ctypes.get_errno(), "cannot enter the network namespace")
