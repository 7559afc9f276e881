"""An agent whose folders all lie in a test's own."""

from pathlib import Path
from typing import Any, Callable

from support.binary import Process
from support.wait import wait_until


def agent_starter(start: Callable[..., Process], folder: Path) -> Callable[..., Process]:
    def start_agent(*args: object, **options: Any) -> Process:
        return start("agent", "--output=json", "--wiring-dir", folder / "wiring", "--state-dir",
                     folder / "state", "--service-account-dir", folder / "account", *args, **options)

    (folder / "state").mkdir()
    return start_agent


def checker(agent: Process, other_than: int = 0) -> int:
    """The process that makes the checks."""
    return wait_until(lambda: [pid for pid in agent.children() if pid != other_than], "a checking process")[0]


def codes_ever(agent: Process) -> set[str]:
    return {finding["code"] for document in agent.documents() for finding in document["findings"]}


def unchecked(agent: Process) -> dict[str, str]:
    """Of the latest document."""
    entries = [entry for last in agent.documents()[-1:] for entry in last["unchecked"]]
    return {entry["subject"]: entry["reason"] for entry in entries}


def wait_for_expiry(agent: Process, not_after: Any) -> None:
    """Waits until the latest document is about the certificate that ends then."""
    text = not_after.strftime("%Y-%m-%dT%H:%M:%SZ")
    agent.wait_for(lambda: text in str([last.get("certificates") for last in agent.documents()[-1:]]), text)
