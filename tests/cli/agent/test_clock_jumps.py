"""The date is set while the agent runs. A static binary takes no preload, so this runs the sanitized one."""

import glob
import os

import pytest

from support import ROOT, binary, pki
from support.guarded import agent_starter, codes_ever, unchecked
from support.pod_peers import Application, FakeController, mount_use, pod_facts, variable_use
from support.volume import write_volume
from support.wait import holds_for

PROGRAM = ROOT / "build/unit/tenantguard"
LIBRARIES = glob.glob("/usr/lib/*/faketime/libfaketime.so.1")

pytestmark = [
    pytest.mark.native,
    pytest.mark.skipif(not (LIBRARIES and PROGRAM.exists()), reason="needs libfaketime and `make test-cli`"),
]


@pytest.fixture
def set_date(tmp_path):
    def move(offset):
        (tmp_path / "next-date").write_text(offset)
        os.replace(tmp_path / "next-date", tmp_path / "date")

    move("+0")
    return move


@pytest.fixture
def agent(start, tmp_path, monkeypatch, set_date):
    monkeypatch.setattr(binary, "COMMAND", [str(PROGRAM)])
    env = {"LD_PRELOAD": LIBRARIES[0], "FAKETIME_TIMESTAMP_FILE": tmp_path / "date", "FAKETIME_NO_CACHE": 1,
           "FAKETIME_DONT_FAKE_MONOTONIC": 1, "NO_FAKE_STAT": 1}
    starter = agent_starter(start, tmp_path)
    return lambda *args: starter(*args, env=env)


def test_dates_follow_the_clock_and_a_stale_secret_does_not(agent, set_date, tmp_path):
    files = pki.leaf(pki.ca(not_before=-100)).tls_files()
    folder = write_volume(tmp_path / "login", {**files, "password": "first"})
    uses = [variable_use("login", "password"), mount_use("login", folder)]
    with FakeController() as controller:
        controller.facts = pod_facts(uses=uses)
        write_volume(tmp_path / "wiring", controller.wiring())
        process = agent("--secret", folder, "--grace=0")
        process.wait_for(lambda: process.documents() and not unchecked(process), "the facts")
        holds_for(lambda: not codes_ever(process), 2.1, "quiet until the start is beyond doubt")
        write_volume(folder, {**files, "password": "second"})
        process.wait_for_codes("SecretStale")
        for offset, codes in [("+400d", ["CertExpired"]), ("-10d", ["CertNotYetValid"]), ("+0", [])]:
            set_date(offset)
            process.wait_for_codes("SecretStale", *codes)
    assert "starting it again" not in process.stderr


def test_a_jump_does_not_end_a_grace_period(agent, set_date, tmp_path):
    issuer = pki.ca()
    folder = write_volume(tmp_path / "tls", pki.leaf(issuer).tls_files())
    with Application(pki.leaf(issuer)) as application:
        process = agent("--secret", folder, "--serves", application.address, "--grace=1h")
        process.wait_for(lambda: application.endings, "the first probe")
        set_date("+2d")
        write_volume(folder, pki.leaf(issuer).tls_files())
        process.wait_for(lambda: len(application.endings) > 1, "a probe after the jump")
        holds_for(lambda: not codes_ever(process), 0.3)
