"""What the demo prints. Each claim about tenantguard is checked against what it really said."""

import textwrap
import time
from typing import Any, Iterable, Mapping

WIDTH = 110
_began = time.monotonic()


def chapter(title: str) -> None:
    minutes, seconds = divmod(int(time.monotonic() - _began), 60)
    print(f"\n=== {title} [{minutes}:{seconds:02}]", flush=True)


def say(text: str) -> None:
    print("\n" + textwrap.fill(text, WIDTH), flush=True)


def _folded(line: str) -> str:
    if "   " in line.strip():  # a row of a table
        return line
    indent = " " * (len(line) - len(line.lstrip()) + 2)
    return textwrap.fill(line, WIDTH - 2, subsequent_indent=indent, break_long_words=False,
                         break_on_hyphens=False)


def show(command: str, output: str, *claims: str) -> None:
    """Prints a command with its output, and fails unless that holds each claim."""
    print(f"\n$ {command}")
    print(textwrap.indent("\n".join(map(_folded, output.splitlines())), "  "), flush=True)
    missing = [claim for claim in claims if claim not in output]
    assert not missing, f"`{command}` should have said {missing}"


def findings_text(findings: Iterable[Mapping[str, Any]]) -> str:
    lines = []
    for finding in findings:
        lines += ["{severity} {code} {subject}".format(**finding), "    " + finding["message"]]
        lines += [f"    {field}: {finding[field]}" for field in ("fix", "heal") if finding.get(field)]
    return "\n".join(lines) or "no findings"
