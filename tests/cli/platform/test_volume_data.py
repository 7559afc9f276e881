"""What lies inside a volume, and whether the real PostgreSQL and Erlang agree with the verdicts."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from support import binary
from support.databases import postgres_programs
from support.manual import Page
from support.volume import write_files

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="needs root, to give files to other users")
APP, FORMER = 1000, 1001
AS_APP = {"user": APP, "group": APP, "extra_groups": []}
DATA = {"appendonlydir/1.aof": "*1", "appendonlydir/2.aof": "*2", "dump.rdb": "REDIS"}


@pytest.fixture
def volume():
    """As local-path and NFS provisioners make it."""
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o777)
        yield Path(folder)


def fill(folder, files, owner, mode=0o644, group=None):
    write_files(folder, files)
    for name in files:
        for part in [Path(name), *list(Path(name).parents)[:-1]]:
            os.chown(folder / part, owner, owner if group is None else group)
            (folder / part).chmod(mode | (mode & 0o444) >> 2 if (folder / part).is_dir() else mode)


def check(volume, *args, user=f"{APP}:{APP}"):
    return binary.run("check", "--output=json", "--app-user", user, "--writable", volume, *args).json


def verdicts(volume, *args, **options):
    findings = check(volume, *args, **options)["findings"]
    return [f"{finding['severity']} {finding['code']}" for finding in findings]


@pytest.mark.parametrize("owner, mode, group, profile, severity", [
    (FORMER, 0o644, None, "redis", "error"),
    (FORMER, 0o600, None, "redis", "error"),
    (FORMER, 0o644, None, "generic", "warning"),
    (0, 0o644, None, "redis", "warning"),
    (0, 0o600, None, "generic", "warning"),
    (0, 0o644, None, "generic", None),  # as an init container leaves files to be read
    (FORMER, 0o664, APP, "redis", None),  # as fsGroup leaves them
    (APP, 0o444, None, "redis", None),
])
def test_data_of_another_user(volume, owner, mode, group, profile, severity):
    fill(volume, DATA, owner, mode, group)
    (volume / "lost+found").mkdir(0o700)
    assert verdicts(volume, "--profile", profile) == ([f"{severity} PathNotWritable"] if severity else [])
    assert verdicts(volume, "--profile", profile, user="0") == []


def test_the_suggested_command_cures_it(volume):
    fill(volume, {"it's/data": ""}, FORMER)
    [finding] = check(volume)["findings"]
    assert f"belongs to user {FORMER}" in finding["message"]
    subprocess.run(finding["fix"].partition("run ")[2].partition(" as root")[0], shell=True, check=True)
    assert verdicts(volume) == []


def test_a_few_files_of_another_container_are_quiet(volume):
    fill(volume, DATA, APP)
    fill(volume, {"backup/last": ""}, FORMER, 0o600)
    assert verdicts(volume, "--profile=redis") == []


@pytest.mark.native
def test_the_look_inside_is_bounded(volume, tmp_path):
    for number in range(6000):
        (volume / str(number % 30)).mkdir(exist_ok=True)
        (volume / str(number % 30) / str(number)).touch()
    trace = tmp_path / "trace"
    subprocess.run(["strace", "-f", "-e", "trace=%file", "-o", trace, binary.PATH, "check",
                    "--writable", volume], capture_output=True)
    assert 30 < trace.read_text().count(str(volume)) < 1200


def test_the_agent_keeps_the_finding_and_clears_it(volume, tmp_path, start):
    fill(volume, DATA, FORMER)
    secret = write_files(tmp_path / "secret", {"password": "set"})
    agent = start("agent", "--output=json", "--app-user", f"{APP}:{APP}", "--writable", volume,
                  "--secret", secret, "--grace=1s")
    agent.wait_for_codes("PathNotWritable")
    write_files(secret, {"password": ""})
    agent.wait_for_codes("CredentialEmpty", "PathNotWritable")
    fill(volume, DATA, APP)
    agent.wait_for_codes("CredentialEmpty")


def test_the_threshold_can_be_set(volume):
    script = f'mount -t tmpfs -o size=1m none {volume}; head -c 600k /dev/zero >{volume}/a; exec "$@"'
    for percent, expected in [(50, "under 50% of the bytes"), (70, "0 warnings")]:
        assert expected in subprocess.run(
            ["unshare", "--mount", "sh", "-ec", script, "sh", *binary.COMMAND, "check", "--writable", volume,
             f"--volume-full-at={percent}"], capture_output=True, text=True).stdout


@pytest.mark.native
@pytest.mark.parametrize("mode, starts", [(0o600, True), (0o640, False), (0o660, False), (0o604, False)])
def test_erlang_and_its_cookie(volume, mode, starts):
    erl = shutil.which("erl") or pytest.skip("needs erl on PATH")
    fill(volume, {".erlang.cookie": "ABCDEFGHIJKLMNOPQRST"}, APP, mode)
    node = subprocess.run([erl, "-noshell", "-sname", "rabbit@localhost", "-start_epmd", "false",
                           "-dist_listen", "false", "-eval", "halt()."], cwd=volume, capture_output=True,
                          env={"HOME": volume, "PATH": os.environ["PATH"]}, text=True, timeout=120, **AS_APP)
    assert (node.returncode == 0, "accessible by owner only" in node.stdout) == (starts, not starts)
    assert verdicts(volume, "--profile=rabbitmq") == ([] if starts else ["error ModeTooOpen"])


def test_fix_modes_closes_the_cookie(volume, tmp_path):
    write_files(volume, {".erlang.cookie": "ABCDEFGHIJKLMNOPQRST"}, 0o660)
    binary.run("init", "--fix-modes", "--profile=rabbitmq", "--writable", volume,
               "--termination-log", tmp_path / "log")
    assert (volume / ".erlang.cookie").stat().st_mode & 0o777 == 0o600


def postgres(program, *args):
    return subprocess.run([postgres_programs() / program, *args], cwd="/", input="", capture_output=True,
                          text=True, timeout=120, user="nobody")


@pytest.mark.native
def test_postgresql_and_its_data_folder(volume):
    shutil.chown(volume, "nobody")
    volume.chmod(0o700)
    data = volume / "pgdata"
    (volume / "lost+found").mkdir()

    def judged(data_dir, image="postgres"):
        return verdicts(volume, "--profile=postgres", "--data-dir", data_dir, "--app-image", image,
                        user=str(volume.stat().st_uid))

    assert "lost+found" in postgres("initdb", volume).stderr
    assert judged(f"{volume}/") == ["error PathNotWritable"]
    assert judged(data) == judged(f"{volume}-other") == []
    assert postgres("initdb", "--no-sync", "--no-locale", data).returncode == 0

    major = int((data / "PG_VERSION").read_text())
    assert postgres("postgres", "--single", "-F", "-D", data, "postgres").returncode == 0
    assert judged(data, f"postgres:{major}.1-alpine") == []
    (data / "PG_VERSION").write_text(f"{major - 1}\n")
    assert "incompatible with server" in postgres("postgres", "--single", "-D", data, "postgres").stderr
    assert judged(data, f"postgres:{major}.1-alpine") == ["error DataIncompatible"]
    assert judged(volume / "new", f"postgres:{major}") == judged(data, "postgres:latest") == []


def test_without_a_data_folder_any_data_of_the_right_version_will_do(volume):
    args = ["--profile=postgres", "--app-image=postgres:18"]
    for major in (16, 17):
        fill(volume, {f"{major}/docker/PG_VERSION": f"{major}\n"}, APP, 0o600)
    assert verdicts(volume, *args) == ["warning DataIncompatible"]
    fill(volume, {"18/docker/PG_VERSION": "18\n"}, APP, 0o600)
    assert verdicts(volume, *args) == []


def test_the_manuals_example(tmp_path):
    page = Page("docs/checks.md", tmp_path)
    assert page.run("Volumes", findings=True) == page.snippet("Volumes", "console").split("\n", 2)[2]
