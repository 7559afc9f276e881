"""Pods that cannot start, with the real kubelet's words. The controller has no right to read Secrets."""

import json

import pytest

from support import binary
from support.manual import Page
from support.wait import wait_until

SECRET_VOLUME = {"volumes": [{"name": "tls", "secret": {"secretName": "web-tls"}}]}
SECRET_MOUNT = {"volumeMounts": [{"name": "tls", "mountPath": "/tls"}]}
PASSWORD = {"env": [{"name": "PASS", "valueFrom": {"secretKeyRef": {"name": "login", "key": "password"}}}]}


def workload(kind, name, image, container=None, pod=None, replicas=1):
    labels = {"app": f"{kind}-{name}".lower()}
    app = {"name": "app", "image": image, "command": ["sleep", "9999"], **(container or {})}
    return {"apiVersion": "apps/v1", "kind": kind, "metadata": {"name": name}, "spec": {
        **({} if kind == "DaemonSet" else {"replicas": replicas}), "selector": {"matchLabels": labels},
        "template": {"metadata": {"labels": labels},
                     "spec": {"terminationGracePeriodSeconds": 1, "containers": [app], **(pod or {})}}}}


@pytest.fixture(scope="module")
def shop(cluster, new_namespace, controller):
    """Every fault is planted at once, so that the tests wait side by side."""
    shop = new_namespace()
    sound = cluster.copy_image("library/busybox:1", "ledger:2.1")
    mistyped = f"{cluster.registry}/ledger:2.l"
    shop.secret("web-tls", {"note": "x"})
    shop.secret("login", {"username": "keeper"})
    shop.apply(workload("StatefulSet", "ledger", mistyped),
               workload("DaemonSet", "ledger", sound, PASSWORD),
               workload("Deployment", "web", sound, SECRET_MOUNT, SECRET_VOLUME, replicas=2),
               workload("Deployment", "ledger", sound, PASSWORD, {"serviceAccountName": "absent"}))
    controller(shop, values={"controller": {"grace": "3s"}})
    return shop


def only_finding(namespace, report, code):
    finding, = namespace.wait_for_codes(report, code)["findings"]
    return finding


def scanned(cluster, namespace):
    done = binary.run("scan", "-n", namespace.name, "--grace", "3s", "--secrets=false", "-o", "json",
                      env=cluster.env)
    return {(finding["workload"].partition("/")[2], finding["code"]) for finding in done.json["findings"]}


def test_scan_names_each_cause_and_the_manual_silences_one(cluster, shop, tmp_path):
    causes = {("ledger", "ImagePullFailing"), ("daemonset.ledger", "CredentialMissing"),
              ("deployment.ledger", "PodCannotStart")}
    wait_until(lambda: scanned(cluster, shop) == causes, "the three causes", 240)
    names = {"-n shop": f"-n {shop}", "30s": "3s"}
    checks = Page("docs/checks.md", tmp_path, env=cluster.env, replace=names)
    assert "the registry does not have this tag" in checks.run("Workloads", findings=True)
    Page("docs/status.md", tmp_path, env=cluster.env, replace=names).run("Silencing a finding")
    wait_until(lambda: only_finding(shop, "ledger", "ImagePullFailing").get("silenced"))
    shop.patch("statefulsets", "ledger", {"metadata": {"annotations": {"tenantguard.dev/silence": None}}})


def test_a_secret_deleted_under_running_pods(shop):
    pods = wait_until(lambda: [pod["metadata"]["name"] for pod in shop.items("pods", "app=deployment-web")])
    shop.wait_ready(*pods)
    shop.wait_for_codes("deployment.web")
    shop.delete("secrets", "web-tls")
    assert only_finding(shop, "deployment.web", "CredentialMissing")["subject"] == f"secret/{shop}/web-tls"
    shop.secret("web-tls", {"note": "x"})
    shop.wait_for_codes("deployment.web", timeout=600)
    shop.wait_ready(*pods)


def test_a_mistyped_tag(cluster, shop):
    assert "does not have this tag" in only_finding(shop, "ledger", "ImagePullFailing")["message"]
    shop.kubectl("set", "image", "statefulset/ledger", f"app={cluster.registry}/ledger:2.1")
    only_finding(shop, "ledger", "PodStuckOnOldRevision")
    shop.delete("pods", "ledger-0")
    shop.wait_ready("ledger-0")
    shop.wait_for_codes("ledger")


def test_a_missing_key_and_a_missing_service_account(shop):
    missing = only_finding(shop, "daemonset.ledger", "CredentialMissing")
    assert missing["subject"] == f"secret/{shop}/login/password"
    assert '"absent" not found' in only_finding(shop, "deployment.ledger", "PodCannotStart")["message"]
    shop.secret("login", {"username": "keeper", "password": "plum-harbor-71"})
    shop.patch("deployments", "ledger", {"spec": {"template": {"spec": {"serviceAccountName": "default"}}}})
    shop.wait_for_codes("daemonset.ledger")
    shop.wait_for_codes("deployment.ledger")


def test_jobs_that_a_registry_refuses(cluster, shop):
    """The registry is a web server that wants a password, speaks plain HTTP and has no image."""
    serve = "echo /:keeper:right >/tmp/conf; exec httpd -f -p 5001 -h /tmp -c /tmp/conf"
    shop.create("pods", {"metadata": {"name": "depot"}, "spec": {"hostNetwork": True, "containers": [
        {"name": "app", "image": f"{cluster.registry}/ledger:2.1", "command": ["sh", "-c", serve],
         "readinessProbe": {"tcpSocket": {"port": 5001}, "periodSeconds": 1}}]}})
    depot, = shop.wait_ready("depot")
    for name, host in ("right", "localhost:5001"), ("wrong", "localhost:5001"), ("portless", "localhost"):
        login = {"auths": {host: {"username": "keeper", "password": name.replace("portless", "right")}}}
        shop.create("secrets", {"metadata": {"name": name}, "type": "kubernetes.io/dockerconfigjson",
                                "stringData": {".dockerconfigjson": json.dumps(login)}})
    jobs = {"tag": ("localhost", ["wrong", "right"], "does not have this tag"),
            "login": ("localhost", ["wrong"], "wants credentials"),
            "absent": ("localhost", ["absent"], "absent (which does not exist)"),
            "port": ("localhost", ["portless"], "has an entry for localhost:5001"),
            "http": (depot["status"]["hostIP"], [], "plain HTTP")}
    for name, (host, secrets, _) in jobs.items():
        shop.create("batch/v1/jobs", {"metadata": {"name": name}, "spec": {"template": {"spec": {
            "restartPolicy": "Never", "imagePullSecrets": [{"name": secret} for secret in secrets],
            "containers": [{"name": "app", "image": f"{host}:5001/hook:1"}]}}}})

    def each_has_its_cause():
        found = binary.run("scan", "-n", shop, "--grace=3s", "-o", "json", env=cluster.env).json["findings"]
        for name, (_, _, cause) in jobs.items():
            assert any(cause in item["message"] for item in found
                       if item["workload"] == f"{shop}/job.{name}"), (name, found, shop.events("Failed"))
        return True

    wait_until(each_has_its_cause, "each Job's cause", 120, every=2)
    assert "this tag" in only_finding(shop, "job.tag", "ImagePullFailing")["message"]
