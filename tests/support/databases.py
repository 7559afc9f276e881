"""Real PostgreSQL and MariaDB servers as processes of the test, each with an account `app`."""

import contextlib
import glob
import os
import re
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path
from typing import Any, Iterator

from support import pki
from support.binary import free_port
from support.cluster import Unavailable
from support.wait import wait_until

NOBODY = 65534
SMALL_MARIADB = ["--no-defaults", "--innodb=OFF", "--default-storage-engine=Aria", "--skip-name-resolve",
                 "--aria-pagecache-buffer-size=1M", "--key-buffer-size=1M"]
INSTALL_MARIADB = ["mariadb-install-db", *SMALL_MARIADB, "--skip-test-db",
                   "--auth-root-authentication-method=normal"]


def postgres_programs() -> Path:
    """Those on PATH are Perl scripts that take longer to start than a query does."""
    found = glob.glob("/usr/lib/postgresql/*/bin")
    if not found:
        raise Unavailable("needs PostgreSQL")
    return Path(max(found))


class Database:
    scheme: str
    stop_signal: int

    def __init__(self, folder: Path, host: str) -> None:
        self.folder, self.host, self.port = folder, host, free_port()
        self._options: dict[str, Any] = {"cwd": folder, "env": {"PATH": "/usr/sbin:/usr/bin:/bin"}}
        if os.geteuid() == 0:
            os.chown(folder, NOBODY, NOBODY)
            self._options.update(user=NOBODY, group=NOBODY, extra_groups=[])
        for name, content in pki.leaf(pki.ca(), "db").tls_files().items():
            self._run("sh", "-c", f"umask 077; cat >{name}", input=content)

    def _run(self, *command: object, **options: Any) -> str:
        done = subprocess.run(list(map(str, command)), capture_output=True, **self._options, **options)
        if done.returncode:
            raise OSError(done.stderr.decode())
        return done.stdout.decode().strip()

    def start(self, *flags: str) -> None:
        def is_up() -> bool:
            assert self.process.poll() is None, self.log()
            with contextlib.suppress(OSError):
                return self.sql("SELECT 1") == "1"
            return False

        with open(self.folder / "log", "ab") as log:
            self.process = subprocess.Popen([*self._command(), *flags], stdout=log, stderr=log,
                                            **self._options)
        wait_until(is_up, "the database to start")

    def stop(self) -> None:
        self.process.send_signal(self.stop_signal)
        self.process.wait(60)

    def log(self) -> str:
        return (self.folder / "log").read_text(errors="replace")

    def url(self, password: str, query: str = "", user: str = "app") -> str:
        return f"{self.scheme}://{user}:{password}@{self.host}:{self.port}/postgres{query}"

    def _command(self) -> list[str]:
        raise NotImplementedError

    def sql(self, statement: str) -> str:
        raise NotImplementedError

    def set_password(self, password: str, user: str = "app") -> None:
        """Makes the account if there is none."""
        raise NotImplementedError

    def logins(self, user: str = "app") -> list[bool]:
        """Whether each login so far was accepted."""
        raise NotImplementedError


class Postgres(Database):
    """It asks `trusted` for no password, and `clear` for one in clear."""

    scheme, stop_signal = "postgresql", signal.SIGINT

    def __init__(self, folder: Path, host: str) -> None:
        super().__init__(folder, host)
        self._programs = postgres_programs()
        self._run(self._programs / "initdb", "--no-sync", "--no-locale", "-U", "postgres", "-D", "data")
        (folder / "data/pg_hba.conf").write_text(
            "local all all trust\nhost all trusted all trust\nhost all clear all password\n"
            "host all barred all reject\nhost all all all scram-sha-256\n")

    def _command(self) -> list[str]:
        return [str(self._programs / "postgres"), "-D", "data", "-h", self.host, "-p", str(self.port), "-k",
                str(self.folder), "--shared_buffers=1MB", "--fsync=off", "--log_connections=on",
                "--log_statement=all", "--log_line_prefix=%u ", "--ssl=on", "--ssl_cert_file=../tls.crt",
                "--ssl_key_file=../tls.key"]

    def sql(self, statement: str) -> str:
        return self._run(self._programs / "psql", "-XAtq", "-h", self.folder, "-p", self.port, "-U",
                         "postgres", "-c", statement)

    def set_password(self, password: str, user: str = "app") -> None:
        exists = self.sql(f"SELECT 1 FROM pg_roles WHERE rolname = '{user}'")
        self.sql(f"{'ALTER' if exists else 'CREATE'} ROLE {user} LOGIN PASSWORD '{password}'")

    def logins(self, user: str = "app") -> list[bool]:
        ends = re.findall(rf"^{user} \w+:  (connection authorized|password authentication)", self.log(), re.M)
        return [end == "connection authorized" for end in ends]


class MariaDB(Database):
    """It blocks an account at its second refusal in a row."""

    scheme, stop_signal = "mysql", signal.SIGTERM

    def __init__(self, folder: Path, host: str) -> None:
        super().__init__(folder, host)
        self._run(*INSTALL_MARIADB, f"--datadir={folder}/data")

    def _command(self) -> list[str]:
        return ["/usr/sbin/mariadbd", *SMALL_MARIADB, f"--datadir={self.folder}/data",
                f"--socket={self.folder}/socket", f"--bind-address={self.host}", f"--port={self.port}",
                "--general-log", f"--general-log-file={self.folder}/queries", "--max-password-errors=2",
                f"--ssl-cert={self.folder}/tls.crt", f"--ssl-key={self.folder}/tls.key"]

    def sql(self, statement: str) -> str:
        return self._run("mariadb", "--no-defaults", "-NB", "-uroot", "-S", self.folder / "socket", "-e",
                         statement)

    def set_password(self, password: str, user: str = "app") -> None:
        self.sql(f"CREATE USER IF NOT EXISTS {user}; ALTER USER {user} IDENTIFIED BY '{password}'")

    def admits(self, user: str, password: str) -> bool:
        with contextlib.suppress(OSError):
            return self._run("mariadb", "--no-defaults", "-NB", "-u", user, f"-p{password}", "-h", self.host,
                             "-P", self.port, "-e", "SELECT 1") == "1"
        return False

    def logins(self, user: str = "app") -> list[bool]:
        # A connection has a line, and then one for its refusal or its end. Its number is used again later.
        login = rf"\s(\d+) Connect\t{user}@(?s:.*?)\s\1 (Quit|Connect\tAccess denied)"
        return [end == "Quit" for _, end in re.findall(login, (self.folder / "queries").read_text())]


@contextlib.contextmanager
def running(kind: type[Database], *flags: str, host: str = "127.0.0.1") -> Iterator[Database]:
    # Not under pytest's folder, which the server's user cannot enter.
    folder = Path(tempfile.mkdtemp(prefix="database-"))
    try:
        database = kind(folder, host)
        database.start(*flags)
        try:
            yield database
        finally:
            database.stop()
    finally:
        shutil.rmtree(folder)
