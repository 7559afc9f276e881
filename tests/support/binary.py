"""Running the shipped binary: TENANTGUARD_BINARY, under TENANTGUARD_EMULATOR if that is set."""

import json
import os
import re
import signal
import socket
import subprocess
import tempfile
from pathlib import Path
from typing import Any, Callable, Mapping, Optional, Union

from support import ROOT
from support.volume import as_bytes
from support.wait import wait_until

PATH = Path(os.environ.get("TENANTGUARD_BINARY") or ROOT / "build/static/tenantguard").absolute()
EMULATOR = os.environ.get("TENANTGUARD_EMULATOR", "").split()
SANITIZED = bool(os.environ.get("TENANTGUARD_SANITIZED"))
COMMAND = [*EMULATOR, str(PATH)]
INHERITED = ("PATH", "ASAN_OPTIONS", "GOGC", "GOMAXPROCS")

Environment = Optional[Mapping[str, object]]


def environment(extra: Environment = None) -> dict[str, str]:
    """Little is inherited, so that a test never finds the settings or the cluster of whoever runs it."""
    inherited = {name: os.environ[name] for name in INHERITED if name in os.environ}
    given = {name: str(value) for name, value in (extra or {}).items()}
    return {**inherited, "KUBECONFIG": "/dev/null", **given}


def assert_no_sanitizer_report(stderr: str) -> None:
    """A sanitizer exits with 1, as findings do, and the supervisor replaces a child that it ends."""
    start = r"==\d+==ERROR: \w+Sanitizer|ERROR: Failed to mmap|\S+:\d+:\d+: runtime error:"
    report = re.search(rf"^({start}).*", stderr, re.M | re.S)
    assert not report, report[0][:6000]


def codes(document: Mapping[str, Any]) -> list[str]:
    """The sorted codes of a JSON output or a GuardReport."""
    return sorted(finding["code"] for finding in document.get("findings") or [])


def codes_by_pod(document: Mapping[str, Any]) -> list[str]:
    """The same, with a finding that several pods share once for each."""
    return sorted(finding["code"] for finding in document.get("findings") or []
                  for _ in range(finding.get("podCount", 1)))


def free_port() -> int:
    """A closed connection lingers on it for a minute, so the kernel gives it to no other test meanwhile."""
    with socket.create_server(("127.0.0.1", 0)) as server, socket.create_connection(server.getsockname()):
        server.accept()[0].close()
        return server.getsockname()[1]


class Result(subprocess.CompletedProcess):
    @property
    def json(self) -> Any:
        assert self.stdout, f"no output: {self}"
        return json.loads(self.stdout)

    @property
    def codes(self) -> list[str]:
        return codes(self.json)


def run(*args: object, input: Union[bytes, str] = b"", env: Environment = None, timeout: float = 120,
        **options: Any) -> Result:
    """Runs to the end. Death by a signal fails the test, and so does output that is not UTF-8."""
    done = subprocess.run([*COMMAND, *map(_argument, args)], input=as_bytes(input),
                          env=environment(env), capture_output=True, timeout=timeout, **options)
    assert_no_sanitizer_report(done.stderr.decode(errors="replace"))
    assert done.returncode >= 0, f"ended by a signal: {done}"
    return Result(done.args, done.returncode, done.stdout.decode(), done.stderr.decode())


def _argument(value: object) -> Union[bytes, str]:
    return value if isinstance(value, bytes) else str(value)


class Process:
    """A long-running command. Its output goes to files, so it never blocks on a test that is not reading."""

    def __init__(self, *args: object, env: Environment = None, **options: Any) -> None:
        self._stdout, self._stderr = tempfile.TemporaryFile("a+b"), tempfile.TemporaryFile("a+b")
        self.popen = subprocess.Popen([*COMMAND, *map(_argument, args)], env=environment(env),
                                      stdin=subprocess.DEVNULL, stdout=self._stdout, stderr=self._stderr,
                                      start_new_session=True, **options)
        self.pid = self.popen.pid

    def __enter__(self) -> "Process":
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()

    @property
    def stdout(self) -> str:
        return _read(self._stdout.fileno())

    @property
    def stderr(self) -> str:
        return _read(self._stderr.fileno())

    @property
    def running(self) -> bool:
        return self.popen.poll() is None

    def documents(self) -> list[Any]:
        """Every complete line of output so far, as JSON."""
        return [json.loads(line) for line in self.stdout.split("\n")[:-1]]

    def children(self) -> list[int]:
        found = subprocess.run(["pgrep", "-P", str(self.pid)], capture_output=True, text=True)
        return [int(pid) for pid in found.stdout.split()]

    def wait_for(self, condition: Callable[[], Any], what: str = "", timeout: float = 60) -> Any:
        """As wait_until, but gives up at once when the process has ended."""
        def look() -> Any:
            was_running = self.running
            value = condition()
            if not value and not was_running:
                raise RuntimeError(f"exited with {self.popen.returncode} before {what}:\n{self.stderr}")
            return value

        return wait_until(look, what, timeout)

    def wait_for_codes(self, *expected: str) -> Any:
        """Waits until the latest document has exactly these codes, and returns it."""
        def matching() -> list[Any]:
            return [document for document in self.documents()[-1:] if codes(document) == sorted(expected)]

        return self.wait_for(matching, f"the codes {expected}")[0]

    def wait_for_log(self, text: str) -> None:
        self.wait_for(lambda: text in self.stderr, f"{text!r} in the log")

    def stop(self, signum: int = signal.SIGTERM) -> int:
        """Signals the first process alone, and returns its exit status."""
        self.popen.send_signal(signum)
        return self.popen.wait(60)

    def kill(self) -> None:
        """Ends it with all its children."""
        if self.popen.returncode is None:
            os.killpg(self.pid, signal.SIGKILL)
            self.popen.wait()
        assert_no_sanitizer_report(self.stderr)


def _read(descriptor: int) -> str:
    return os.pread(descriptor, os.fstat(descriptor).st_size, 0).decode(errors="replace")
