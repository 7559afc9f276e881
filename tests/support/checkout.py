"""Building the project as a user would."""

import os
import shutil
import subprocess
from pathlib import Path

from support import ROOT
from support.cluster import ARCH, command

ARCHES = os.environ.get("TEST_ARCHES", ARCH).split()


def make(checkout: Path, *args: str, **variables: str) -> None:
    """Without the settings of the make that runs the tests."""
    env = {name: value for name, value in os.environ.items() if not name.startswith(("MAKE", "MFLAGS"))}
    subprocess.run(["make", "-s", f"-j{os.cpu_count()}", *args], cwd=checkout, env={**env, **variables},
                   check=True)


def make_bundle(checkout: Path, destination: Path, *args: str, **variables: str) -> Path:
    make(checkout, "dist", f"ARCHES={' '.join(ARCHES)}", f"DIST={destination}", *args, **variables)
    return destination


def _generated(parent: str, _names: list[str]) -> list[str]:
    return [".git", ".pytest_cache", "build"] if Path(parent) == ROOT else ["__pycache__"]


def clone(folder: Path) -> Path:
    """Commits the working tree to a repository of its own, and clones that by URL."""
    origin = folder / "origin"
    shutil.copytree(ROOT, origin, symlinks=True, ignore=_generated)
    git = ["git", "-C", origin, "-c", "user.name=test", "-c", "user.email=test@localhost"]
    for step in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "Snapshot"]):
        command(*git, *step)
    command("git", "clone", origin.as_uri(), folder / "clone")
    shutil.rmtree(origin)
    return folder / "clone"
