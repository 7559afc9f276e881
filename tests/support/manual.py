"""The commands in the manual, so that tests run what readers will."""

import re

from support import ROOT


def commands(page: str, heading: str) -> str:
    """The `sh` blocks under that heading of a page such as docs/air-gap.md, as one script."""
    script, section, fence = "", "", None
    for line in (ROOT / page).read_text().splitlines(keepends=True):
        if line.startswith("```"):
            fence = line[3:].strip() if fence is None else None
        elif fence is None and re.match("#+ ", line):
            section = line.lstrip("#").strip()
        elif fence == "sh" and section == heading:
            script += line
    assert script, f"{page} has no commands under {heading!r}"
    return script
