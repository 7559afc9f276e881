"""`init`: verdict, termination message, time limits, staging and --fix-modes."""

import base64
import json
import os
import stat
import time

import pytest

from support import binary, confine, pki
from support.example import key_pairs
from support.pod_peers import FakeController, black_hole, mount_use, pod_facts, service_account
from support.volume import write_files, write_volume

SOUND, BROKEN = key_pairs()


@pytest.fixture
def init(tmp_path):
    def run(*args, **options):
        return binary.run("init", "--output=json", "--termination-log", tmp_path / "message", "--wiring-dir",
                          tmp_path / "wiring", "--service-account-dir", tmp_path / "account", *args,
                          **options)

    return run


def unchecked(result):
    return {entry["subject"]: entry["reason"] for entry in result.json["unchecked"]}


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def api_at(host, port):
    return {"KUBERNETES_SERVICE_HOST": host, "KUBERNETES_SERVICE_PORT": port}


@pytest.mark.parametrize("files, flags, codes, status", [
    (SOUND, ["--enforce"], [], 0),
    (BROKEN, [], ["KeyMismatch"], 0),
    (BROKEN, ["--enforce"], ["KeyMismatch"], 1),
    (BROKEN, ["--enforce", "--ignore=KeyMismatch"], [], 0),
    (SOUND, ["--enforce", "--warn-before=400d"], ["CertExpiring"], 0),
])
def test_only_an_error_under_enforce_holds_the_pod(init, tmp_path, files, flags, codes, status):
    result = init("--secret", write_volume(tmp_path / "tls", files), *flags)
    assert (result.codes, result.returncode) == (codes, status)
    message = (tmp_path / "message").read_text()
    assert all(code in message for code in codes) and "unchecked images" in message


def test_outside_a_cluster_one_short_line_says_what_is_left_out(init):
    assert unchecked(init()) == {"images": "not running in a cluster"}


def test_missing_paths_are_findings(init, tmp_path):
    result = init("--secret", tmp_path / "no-secret", "--writable", tmp_path / "no-volume")
    assert result.returncode == 0
    assert {os.path.basename(f["subject"]) for f in result.json["findings"]} == {"no-secret", "no-volume"}


def test_the_termination_message_fits_and_keeps_the_worst(init, tmp_path):
    files = {f"user{number}/password": "value\n" for number in range(60)}
    result = init("--secret", write_files(tmp_path / "tls", {**BROKEN, **files}))
    lines = (tmp_path / "message").read_text().splitlines()
    assert len(result.json["findings"]) == 61 and (tmp_path / "message").stat().st_size <= 2048
    assert lines[0].startswith("error ")
    assert f"{62 - len(lines[:-1])} more in this container's log" in lines[-1]


def test_an_unwritable_termination_log_does_not_hold_the_pod(tmp_path):
    result = binary.run("init", "--enforce", "--termination-log", tmp_path / "missing/message",
                        "--wiring-dir", tmp_path, "--service-account-dir", tmp_path)
    assert result.returncode == 0 and "missing/message" in result.stderr


@pytest.mark.parametrize("flag, cause", [
    ("--stage=/a", "SRC:DST"), ("--stage=/a:/a/b", "within"), ("--serves=localhost", "HOST:PORT"),
    ("--profile=oracle", "postgres"), ("--app-user=me", "UID"), ("--ignore=Nothing", "Nothing"),
])
def test_a_wrong_flag_gets_one_line(init, flag, cause):
    result = init(flag)
    assert result.returncode == 2 and cause in result.stderr and result.stderr.count("\n") == 1


def test_images_come_from_the_controller_and_the_verdict_goes_to_it(init, tmp_path):
    with FakeController() as controller:
        controller.facts = pod_facts(image="db:2")
        write_volume(tmp_path / "wiring", controller.wiring())
        service_account(tmp_path / "account", controller.ca)
        assert init().codes == ["ImageMismatch"]
    assert [(report["role"], binary.codes(report)) for report in controller.reports] == [
        ("init", ["ImageMismatch"])]
    assert {token for _, token in controller.requests} == {"token-1"}


@pytest.mark.parametrize("key, facts, container, severity", [
    ("password", {}, {}, "error"), ("password", {"openSecrets": ["other"]}, {}, "error"),
    ("password", {"openSecrets": ["login"]}, {}, "info"), ("token", {"openSecrets": ["login"]}, {}, "error"),
    ("password", {}, {"allowsEmptyPassword": True}, "info")])
def test_a_password_may_be_empty_where_the_facts_allow_it(init, tmp_path, key, facts, container, severity):
    folder = write_volume(tmp_path / "login", {key: ""})
    with FakeController() as controller:
        controller.facts.update(facts, uses=[mount_use("login", folder), mount_use("login", folder, "db")])
        controller.facts["containers"][0].update(container)
        write_volume(tmp_path / "wiring", controller.wiring())
        result = init("--secret", folder, "--enforce")
    for document in result.json, *controller.reports:
        assert [(item["code"], item["severity"]) for item in document["findings"]] == [
            ("CredentialEmpty", severity)]
    assert result.returncode == (severity == "error")


def test_before_the_config_map_exists_the_api_server_is_asked(init, tmp_path):
    claims = base64.urlsafe_b64encode(json.dumps({"kubernetes.io": {"pod": {"name": "db-0"}}}).encode())
    owner = {"apiVersion": "apps/v1", "kind": "StatefulSet", "name": "db", "uid": "1", "controller": True}
    with FakeController() as api:
        api.pages["/api/v1/namespaces/prod/pods/db-0"] = {
            "metadata": {"name": "db-0", "namespace": "prod", "ownerReferences": [owner],
                         "labels": {"controller-revision-hash": "db-1"}},
            "spec": {"containers": [{"name": "db", "image": "db:2"}]}}
        api.pages["/apis/apps/v1/namespaces/prod/statefulsets/db"] = {
            "apiVersion": "apps/v1", "kind": "StatefulSet",
            "metadata": {"name": "db", "namespace": "prod", "uid": "1", "generation": 1},
            "spec": {"template": {"spec": {"containers": [{"name": "db", "image": "db:1"}]}}},
            "status": {"observedGeneration": 1, "updateRevision": "db-1", "currentRevision": "db-1"}}
        write_volume(tmp_path / "wiring", {"token": "token-1"})
        service_account(tmp_path / "account", api.ca, f"head.{claims.decode().rstrip('=')}.signature")
        assert init(env=api_at("127.0.0.1", api.port)).codes == ["ImageMismatch"]

        api.pages.clear()
        refused = init("--enforce", env=api_at("127.0.0.1", api.port))
    assert refused.returncode == 0 and "ConfigMap has not reached the pod" in unchecked(refused)["images"]


def test_the_token_is_never_sent_in_plain_text(init, tmp_path):
    with FakeController() as controller:
        url = f"http://127.0.0.1:{controller.port}"
        write_volume(tmp_path / "wiring", {**controller.wiring(), "url": url})
        assert "not an https address" in unchecked(init())["images"]
    assert controller.connections == 0


@pytest.mark.native
@pytest.mark.parametrize("silent", ["peers", "dns"])
def test_an_unreachable_cluster_costs_under_three_seconds(init, tmp_path, silent):
    host = "127.0.0.1" if silent == "peers" else "tenantguard.guard.svc.test"
    confined = {"preexec_fn": confine.with_silent_dns(tmp_path)} if silent == "dns" else {}
    secret, issuer = write_volume(tmp_path / "tls", SOUND), pki.ca()
    service_account(tmp_path / "account", issuer)
    with black_hole() as port:
        write_volume(tmp_path / "wiring",
                     {"token": "t", "url": f"https://{host}:{port}", "ca.crt": issuer.cert_pem})
        # Load can only lengthen a run, so one within the limit shows the limit. In a session of its own,
        # it does not share its turn at the processor with the other suites.
        for _ in range(5):
            started = time.monotonic()
            result = init("--enforce", "--secret", secret, env=api_at(host, port), start_new_session=True,
                          **confined)
            if (took := time.monotonic() - started) < 3:
                break
    assert took < 3 and result.returncode == 0
    assert "in time" in unchecked(result)["images"] and result.json["certificates"]
    assert "cannot report to the controller" in result.stderr


def test_staging_gives_postgresql_an_owner_only_key(init, tmp_path):
    source, copy = write_volume(tmp_path / "source", {**SOUND, "sub/extra": "x"}), tmp_path / "copy"
    assert init("--profile=postgres", "--secret", source).codes == ["ModeTooOpen"]
    assert init("--profile=postgres", "--secret", source, "--stage", f"{source}:{copy}").codes == []
    assert {name: (copy / name).read_bytes() for name in SOUND} == SOUND
    assert mode(copy / "tls.key") == mode(copy / "sub/extra") == 0o600

    generation = (copy / "..data").readlink()
    init("--stage", f"{source}:{copy}")
    assert (copy / "..data").readlink() == generation, "an unchanged secret is not written again"
    write_volume(source, SOUND)
    init("--stage", f"{source}:{copy}")
    assert not (copy / "sub").is_symlink() and len(list(copy.glob("..staged_*"))) == 1


@pytest.mark.parametrize("files, code", [
    (BROKEN, "KeyMismatch"), ({}, "PathNotReadable"), ({"ca.crt": SOUND["ca.crt"]}, "PathNotReadable"),
], ids=["wrong key", "emptied", "pair removed"])
def test_a_broken_rotation_is_not_staged(init, tmp_path, files, code):
    source, copy = write_volume(tmp_path / "source", SOUND), tmp_path / "copy"
    init("--stage", f"{source}:{copy}")
    write_volume(source, files)
    result = init("--stage", f"{source}:{copy}")
    assert result.codes == [code] and "keeps the last good files" in result.json["findings"][0]["message"]
    assert {name: (copy / name).read_bytes() for name in SOUND} == SOUND


def test_a_wrong_hostname_holds_back_every_copy_but_the_first(init, tmp_path):
    source, copy = tmp_path / "source", tmp_path / "copy"
    for files in (SOUND, key_pairs()[0]):
        write_volume(source, files)
        assert init("--stage", f"{source}:{copy}", "--hostname=typo").codes == ["HostnameNotCovered"]
        assert (copy / "tls.crt").read_bytes() == SOUND["tls.crt"]


def test_staging_overwrites_nothing_that_is_not_its_own(init, tmp_path):
    source, copy = write_volume(tmp_path / "source", SOUND), write_files(tmp_path / "copy", {"ca.crt": "x"})
    assert "PathNotWritable" in init("--stage", f"{source}:{copy}").codes
    assert [path.name for path in copy.iterdir()] == ["ca.crt"] and (copy / "ca.crt").read_text() == "x"


def test_two_secrets_are_not_staged_over_each_other(init, tmp_path):
    first, second = (write_volume(tmp_path / name, {name: "value"}) for name in ("first", "second"))
    copy = tmp_path / "copy"
    assert init("--stage", f"{first}:{copy}", "--stage", f"{first}:{copy}").codes == []
    result = init("--stage", f"{first}:{copy}", "--stage", f"{second}:{copy}/")
    assert result.codes == ["PathNotWritable"] and str(second) in result.json["findings"][0]["message"]
    assert os.listdir(copy / "..data") == ["first"]


@pytest.mark.native
def test_staging_stays_within_the_default_memory_limit(init, tmp_path):
    """A memory volume charges its writer a whole page for each file."""
    secrets = {"many": {f"key{number}": "value" for number in range(1100)},
               **{f"large{number}": {"blob": os.urandom(1 << 20)} for number in range(5)}}
    stages = [f"--stage={write_volume(tmp_path / name, files)}:{tmp_path}/copy-{name}"
              for name, files in secrets.items()]
    result = init(*stages, preexec_fn=confine.with_memory_limit(32 << 20))
    finding, = result.json["findings"]
    assert (finding["code"], finding["subject"]) == ("VolumeFull", f"{tmp_path}/copy-many")
    assert "memory limit" in finding["fix"] and not (tmp_path / "copy-many").exists()
    assert len(list(tmp_path.glob("copy-large*/blob"))) == 5


def test_fix_modes_corrects_the_named_paths_and_nothing_below(init, tmp_path):
    keys = write_files(tmp_path / "keys", SOUND)
    data = write_files(tmp_path / "volume/pgdata", {"PG_VERSION": "16", "base/1": "x"}, 0o660)
    for folder in (data, data / "base"):
        folder.chmod(0o770)
    flags = ["--profile=postgres", "--secret", keys, "--writable", data.parent]
    assert init(*flags).codes == ["ModeTooOpen", "ModeTooOpen"]
    assert init(*flags, "--fix-modes").codes == []
    assert (mode(data), mode(keys / "tls.key") & 0o037) == (0o750, 0)
    assert (mode(data / "base"), mode(data / "PG_VERSION"), mode(keys / "tls.crt")) == (0o770, 0o660, 0o644)


@pytest.mark.parametrize("way", ["file link", "folder link", "hard link", "another owner"])
def test_fix_modes_leaves_alone_what_is_not_plainly_ours(init, tmp_path, way):
    real, named = write_files(tmp_path / "real", SOUND), tmp_path / "named"
    if way == "another owner":
        if os.geteuid():
            pytest.skip("only root can give a file away")
        named = real
        os.chown(real / "tls.key", 12345, 12345)
    elif way == "folder link":
        named.symlink_to(real)
    else:
        write_files(named, {"tls.crt": SOUND["tls.crt"]})
        (os.symlink if way == "file link" else os.link)(real / "tls.key", named / "tls.key")
    result = init("--profile=postgres", "--secret", named, "--fix-modes")
    assert mode(real / "tls.key") == 0o644 and "left the mode of" in result.stderr
