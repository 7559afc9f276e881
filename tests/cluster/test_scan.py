"""`scan` on a cluster where nothing of ours is installed."""

import base64
import json
import os
import pty
import re
import subprocess

import pytest
import yaml

from support import binary, pki
from support.manual import Page
from support.volume import write_files
from support.wait import wait_until

CA = pki.ca()
GOOD = pki.leaf(CA, "db.example.com").tls_files()
WRONG_KEY = {**GOOD, "tls.key": pki.leaf(CA).key_pem}
PASSWORD = "marker-e5b1c7d2"
# Pods that name this scheduler stay Pending, which is all that these tests need of most of them.
NEVER = "no-such-scheduler"
# Those pods are rightly said to be down once the grace period is over.
JSON = ("--output=json", "--ignore=PodUnready")


def stateful_set(name, container=None, **spec):
    labels = {"app": name}
    containers = [{"name": "app", "image": "busybox:1", "command": ["sh", "-c"], "args": ["exit 1"],
                   **(container or {})}]
    template = {"metadata": {"labels": labels}, "spec": {"containers": containers, **spec}}
    return {"apiVersion": "apps/v1", "kind": "StatefulSet", "metadata": {"name": name},
            "spec": {"selector": {"matchLabels": labels}, "template": template}}


def scan(cluster, *args, **env):
    return binary.run("scan", *JSON, *args, env={**cluster.env, **env})


def places(result):
    found = result.json["findings"]
    return sorted((item["code"], item.get("workload", ""), item["subject"]) for item in found)


@pytest.fixture(scope="module")
def shop(new_namespace):
    """A pod stuck on old arguments, and a set that uses one key of one Secret and all of another."""
    space = new_namespace()
    space.secret("db-tls", WRONG_KEY)
    space.secret("db-auth", {"password": PASSWORD, "spare-password": ""})
    uses = {"env": [{"name": "P", "valueFrom": {"secretKeyRef": {"name": "db-auth", "key": "password"}}}],
            "volumeMounts": [{"name": "tls", "mountPath": "/tls"}]}
    # Without a probe it is Ready for a moment at each start, which can let the rollout through.
    unready = {"readinessProbe": {"exec": {"command": ["false"]}}}
    space.apply(stateful_set("stuck", unready), stateful_set(
        "db", uses, schedulerName=NEVER, volumes=[{"name": "tls", "secret": {"secretName": "db-tls"}}]))
    wait_until(lambda: space.get("pods", "stuck-0") and space.get("pods", "db-0"), "the pods")
    space.apply(stateful_set("stuck", {**unready, "args": ["exec sleep 9999"]}))
    return space


@pytest.fixture(scope="module")
def stuck(cluster, shop):
    def found():
        result = scan(cluster, "-n", shop, "--grace", "1s", "--secrets=false")
        return result if result.codes else None

    return wait_until(found, "the stuck pod to be reported", 240, every=2)


def test_it_shows_the_stuck_pod_as_check_does_on_a_dump(shop, stuck):
    assert stuck.returncode == 1
    assert places(stuck) == [("PodStuckOnOldRevision", f"{shop}/stuck", "pod/stuck-0")]
    assert "containers[app].args" in stuck.json["findings"][0]["message"]

    def dump_agrees():
        dump = shop.kubectl("get", "statefulsets,pods,controllerrevisions", "-o", "yaml")
        return binary.run("check", "-", "--grace", "1s", *JSON, input=dump).json["findings"] == stuck.json[
            "findings"]

    wait_until(dump_agrees, "check to agree with scan")


def test_all_namespaces_and_the_plugin_name(cluster, shop, stuck, tmp_path):
    (tmp_path / "kubectl-tenantguard").symlink_to(binary.PATH)

    def shown():
        env = {**cluster.env, "PATH": f"{tmp_path}:{cluster.env['PATH']}"}
        return subprocess.run(["kubectl", "tenantguard", "-A", "--grace", "1s"], capture_output=True,
                              text=True, env=env).stdout

    wait_until(lambda: f"{shop}/stuck\n  error PodStuckOnOldRevision" in shown(), "the plugin's report")


def test_only_the_keys_in_use_are_judged(cluster, shop):
    quiet = ("-n", shop, "--ignore", "PodStuckOnOldRevision")
    result = scan(cluster, *quiet)
    assert places(result) == [("KeyMismatch", f"{shop}/db", f"secret/{shop}/db-tls/tls.key")]
    assert PASSWORD not in result.stdout + result.stderr


def test_a_missing_secret_sts_tls_and_silence(cluster, namespace):
    namespace.secret("sts-tls", {"public.crt": GOOD["tls.crt"], "private.key": WRONG_KEY["tls.key"]})
    sources = [{"secretRef": {"name": "gone"}}, {"secretRef": {"name": "extra", "optional": True}}]
    namespace.apply(stateful_set("db", {"envFrom": sources}, schedulerName=NEVER))
    wait_until(lambda: namespace.get("pods", "db-0"), "the pod")
    result = scan(cluster, "-n", namespace, "--secrets")
    assert places(result) == [("CredentialMissing", f"{namespace}/db", f"secret/{namespace}/gone"),
                              ("KeyMismatch", "", f"secret/{namespace}/sts-tls/private.key")]

    silence = {"tenantguard.dev/silence": "CredentialMissing,KeyMismatch"}
    cluster.patch("namespaces", namespace.name, {"metadata": {"annotations": silence}})
    result = scan(cluster, "-n", namespace, "--secrets")
    assert result.returncode == 0
    assert [item.get("silenced") for item in result.json["findings"]] == [True, True]


def test_an_operators_secrets_are_those_that_its_resource_owns_labels_or_names(cluster, namespace):
    group = f"{namespace}.example"
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    cluster.create("customresourcedefinitions", {
        "metadata": {"name": f"clusters.{group}"},
        "spec": {"group": group, "scope": "Namespaced", "names": {"kind": "Cluster", "plural": "clusters"},
                 "versions": [{"name": "v1", "served": True, "storage": True, "schema": schema}]}})
    try:
        owner = wait_until(lambda: namespace.create(f"{group}/v1/clusters", {
            "apiVersion": f"{group}/v1", "kind": "Cluster", "metadata": {"name": "pg"},
            "status": {"certificates": {"serverTLSSecret": "named"}}}), "the CRD to be served")
        owned = {"ownerReferences": [{"apiVersion": f"{group}/v1", "kind": "Cluster", "name": "pg",
                                      "uid": owner["metadata"]["uid"], "controller": True}]}
        namespace.create("pods", {"metadata": {"name": "pg-1", **owned}, "spec": {
            "schedulerName": NEVER, "containers": [{"name": "postgres", "image": "busybox:1"}]}})
        for name, metadata in {"named": {}, "owned": owned, "unrelated": {},
                               "labelled": {"labels": {"cnpg.io/cluster": "pg"}}}.items():
            namespace.secret(name, WRONG_KEY)
            namespace.patch("secrets", name, {"metadata": metadata})
        for number in range(520):  # these sort first, so the others are found only by paging
            namespace.create("secrets", {"metadata": {"name": f"a-{number}"}})
        result = scan(cluster, "-n", namespace, "--secrets")
    finally:
        cluster.delete("customresourcedefinitions", f"clusters.{group}")
    assert result.json["unchecked"] == []
    assert places(result) == [("KeyMismatch", f"{namespace}/cluster.pg", f"secret/{namespace}/{name}/tls.key")
                              for name in ("labelled", "named", "owned")]


def kubeconfig(cluster, folder, server=None, user=None, namespace="default"):
    """Its only context is not the current one, so --context must be passed on."""
    write_files(folder, {"config": yaml.dump({
        "apiVersion": "v1", "kind": "Config",
        "clusters": [{"name": "c", "cluster": {
            "server": server or cluster.api.server,
            "certificate-authority-data": base64.b64encode(cluster.api.ca_pem).decode()}}],
        "users": [{"name": "u", "user": user or {"token": "not-a-token"}}],
        "contexts": [{"name": "mine", "context": {"cluster": "c", "user": "u", "namespace": namespace}}]})})
    return ["--kubeconfig", folder / "config", "--context", "mine"]


def test_exec_credentials_with_few_rights(cluster, shop, stuck, tmp_path):
    shop.kubectl("create", "role", "look", "--verb=list", "--resource=statefulsets,pods")
    shop.kubectl("create", "rolebinding", "look", "--role=look", f"--serviceaccount={shop}:default")
    credential = json.dumps({"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential",
                             "status": {"token": shop.kubectl("create", "token", "default").strip()}})
    plugin = {"apiVersion": "client.authentication.k8s.io/v1", "interactiveMode": "Never", "command": "sh",
              "args": ["-c", 'echo "Open the login page" >&2; echo "$0"', credential]}
    options = kubeconfig(cluster, tmp_path, user={"exec": plugin}, namespace=shop.name)

    def found():
        result = scan(cluster, *options, "--secrets", "--grace", "1s")
        return result if result.codes else None

    result = wait_until(found, "the stuck pod to be reported")
    assert result.codes == ["PodStuckOnOldRevision"]
    assert "Open the login page" in result.stderr
    hidden = {item["subject"] for item in result.json["unchecked"] if "RBAC" in item["reason"]}
    kinds = "controllerrevisions cronjobs daemonsets deployments events jobs replicasets secrets".split()
    assert hidden == {"namespaces", "apiservices", "mutatingwebhookconfigurations",
                      "validatingwebhookconfigurations",
                      *(f"{kind} in {shop}" for kind in [*kinds, "configmaps", "ingresses"])}


def test_failures_get_one_line_and_leave_nothing_behind(cluster, tmp_path_factory):
    folder = tmp_path_factory.mktemp("k")
    closed = f"https://127.0.0.1:{binary.free_port()}"
    for args, env, message in [
        (["-n", "no-such-namespace"], {}, "there is no namespace 'no-such-namespace'"),
        (["--context", "no-such-context"], {}, "no-such-context"),
        (kubeconfig(cluster, folder / "closed", server=closed), {}, "connection refused"),
        (kubeconfig(cluster, folder / "refused"), {}, "Unauthorized"),
        ([], {"PATH": folder}, "cannot run kubectl"),
    ]:
        result = scan(cluster, *args, TMPDIR=folder, **env)
        assert (result.returncode, result.stdout, result.stderr.count("\n")) == (2, "", 1), result
        assert message in result.stderr
    assert sorted(path.name for path in folder.iterdir()) == ["closed", "refused"]


def test_progress_only_on_a_terminal(cluster, shop):
    assert scan(cluster, "-n", shop).stderr == ""
    screen, terminal = pty.openpty()
    subprocess.run([*binary.COMMAND, "scan", "-n", shop.name], stdout=subprocess.DEVNULL, stderr=terminal,
                   env=cluster.env)
    os.close(terminal)
    shown = os.read(screen, 65536)
    os.close(screen)
    assert b"Reading statefulsets" in shown and shown.endswith(b"\r\x1b[K")


def test_the_manual(cluster, shop, tmp_path):
    write_files(tmp_path / "certs", GOOD)
    page = Page("docs/scan.md", tmp_path, env=cluster.env, replace={"shop": shop})
    scanned = page.run("Scan a cluster", findings=True)
    assert '"KeyMismatch"' in scanned
    assert re.search(r"(?m)^\d{4}-\d\d-\d\d .*CN=db\.example\.com", scanned), "the list of certificates"
    assert "KeyMismatch" in page.run("Check files", findings=True)
