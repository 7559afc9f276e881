"""Images of this machine's real servers, on top of busybox. Each has the final name of its public image."""

import re
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Iterable

from support import databases
from support.cluster import Cluster, Unavailable
from support.volume import write_files

PROGRAMS = {"redis": "redis-server", "mariadb": "mariadbd", "nats": "nats-server", "etcd": "etcd",
            "nginx": "nginx"}


def _copy(paths: Iterable[Path], root: Path) -> None:
    for path in paths:
        (root / path.relative_to("/")).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, root / path.relative_to("/"))


def add_programs(programs: list[Path], root: Path) -> None:
    listing = subprocess.run(["ldd", *programs], capture_output=True, text=True).stdout
    _copy({*map(Path, re.findall(r"(/\S+) \(0x", listing)), *programs}, root)
    (root / "usr/bin").mkdir(parents=True, exist_ok=True)
    for program in programs:
        if program.parent != Path("/usr/bin"):
            (root / "usr/bin" / program.name).symlink_to(program)


def _add_postgres(root: Path, whole: bool) -> None:
    home = databases.postgres_programs().parent
    add_programs(list(home.glob("bin/*")) if whole else [home / "bin/postgres", home / "bin/initdb"], root)
    _copy(home.glob("lib/*.so") if whole else [], root)
    _copy([home / "lib/plpgsql.so", home / "lib/dict_snowball.so"], root)
    shutil.copytree(f"/usr/share/postgresql/{home.name}", root / f"usr/share/postgresql/{home.name}",
                    ignore=shutil.ignore_patterns("man"))
    (root / "usr/share/zoneinfo").mkdir()


def _add_server(name: str, root: Path) -> None:
    program = shutil.which(PROGRAMS[name], path="/usr/bin:/usr/sbin")
    if not program:
        raise Unavailable(f"needs {PROGRAMS[name]}")
    add_programs([Path(program)], root)


def push_server(cluster: Cluster, name: str, for_operator: bool = False) -> str:
    """The name is postgres or one of PROGRAMS. An operator needs all of PostgreSQL's tools, as user 26."""
    def push() -> None:
        with tempfile.TemporaryDirectory() as folder:
            root = Path(folder)
            if name == "postgres":
                _add_postgres(root, for_operator)
            else:
                _add_server(name, root)
            write_files(root, {"etc/passwd": f"{name}:x:{uid}:{uid}::/:/bin/sh\n"})
            cluster.push_folder(image, root, base="library/busybox:1")

    uid, place = (26, "operated") if for_operator else (1000, "servers")
    image = f"{place}/{name}:{databases.postgres_programs().parent.name if name == 'postgres' else 'local'}"
    return cluster.push_once(image, push)


def push_database(cluster: Cluster, name: str) -> str:
    """postgres or mariadb with its client, and for MariaDB an empty data folder at /seed."""
    server = push_server(cluster, name)
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        client = databases.postgres_programs() / "psql" if name == "postgres" else Path("/usr/bin/mariadb")
        add_programs([client], root)
        if name == "mariadb":
            subprocess.check_output([*databases.INSTALL_MARIADB, f"--datadir={root}/seed"])
            subprocess.run(["chmod", "-R", "a+rX", root], check=True)
        return cluster.push_folder(f"databases/{server.rpartition('/')[2]}", root,
                                   base=server.removeprefix(f"{cluster.registry}/"))
