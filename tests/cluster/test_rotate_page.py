"""docs/rotate.md, on pods that print the values that they read at their start."""

import hashlib
import os
import time

import pytest

from support import binary, incidents, pki, rotation
from support.manual import Page
from support.wait import wait_until

# It must cover the kubelet's sync period. With CLUSTER_SYNC=1m, both have their defaults.
GRACE = "2m" if os.environ.get("CLUSTER_SYNC") else "5s"
PRINT = f"echo ${{TOKEN:-$(cat /certs/tls.crt /certs/ca.crt | sha256sum)}}; httpd -p 8080; {incidents.SERVE}"
# If `web` trusted the old CA too, it would hold the reissued certificate back.
WEB_CA, OLD_CA, NEW_CA = pki.ca("web"), pki.ca("old"), pki.ca("new")
FIRST, RENEWED, PRESENT, REISSUED = map(pki.leaf, (WEB_CA, WEB_CA, OLD_CA, NEW_CA))


def deploy(namespace, name, labels=None, certificates=""):
    workload = incidents.deployment(name, PRINT)
    workload["spec"]["template"]["metadata"]["labels"].update(labels or {})
    pod = workload["spec"]["template"]["spec"]
    app = pod["containers"][0]
    app["readinessProbe"] = {"tcpSocket": {"port": 8080}, "periodSeconds": 1}
    if certificates:
        pod["volumes"] = [{"name": "tls", "secret": {"secretName": certificates}}]
        app["volumeMounts"] = [{"name": "tls", "mountPath": "/certs"}]
    else:
        app["env"] = [{"name": "TOKEN", "valueFrom": {"secretKeyRef": {"name": "api-token", "key": "token"}}}]
    namespace.create("deployments", workload)


@pytest.fixture(scope="module")
def shop(cluster, controller, new_namespace):
    namespace = new_namespace({"tenantguard.dev/inject": "all"})
    values = rotation.healing_values("4s", steady="1s", remedies=["surge"], namespaceRate=20)
    controller(namespace, values={**values, "controller": {"grace": GRACE, "heartbeat": "5s"}})
    rotation.annotate(cluster, namespace, heal="true")
    rotation.wait_for_webhook(namespace)
    namespace.secret("api-token", {"token": "first-token-value"})
    deploy(namespace, "api")
    for name, leaf, ca in (("web", FIRST, WEB_CA), ("mesh", PRESENT, OLD_CA)):
        namespace.secret(f"{name}-tls",
                         {"tls.crt": leaf.cert_pem, "tls.key": leaf.key_pem, "ca.crt": ca.cert_pem})
        deploy(namespace, name, certificates=f"{name}-tls")
    namespace.kubectl("rollout", "status", "deployment")
    yield namespace
    cluster.remove_namespace(namespace)


@pytest.fixture
def page(cluster, shop, tmp_path):
    files = {"new-token": b"second-token-value", "old-ca.crt": OLD_CA.cert_pem, "new-ca.crt": NEW_CA.cert_pem,
             "ca.crt": WEB_CA.cert_pem, "present.crt": PRESENT.cert_pem, "present.key": PRESENT.key_pem,
             "renewed.crt": RENEWED.cert_pem, "renewed.key": RENEWED.key_pem,
             "reissued.crt": REISSUED.cert_pem, "reissued.key": REISSUED.key_pem}
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    env = {**cluster.env, "TENANTGUARD_GRACE": GRACE, "TENANTGUARD_TIMEOUT": "4m"}
    return Page("docs/rotate.md", tmp_path, env, {"shop": shop.name})


def printed(namespace, app):
    """By every pod that still runs, also while it terminates. One that has yet to start has no value."""
    def read():
        running = [pod["metadata"]["name"] for pod in namespace.items("pods", f"app={app}")
                   if any("running" in item["state"] for item in pod["status"].get("containerStatuses", []))]
        return {line.split()[0] for name in running for line in namespace.logs(name, "app").splitlines()}

    return wait_until(read, "a running pod")


def digest(*identities):
    return hashlib.sha256(b"".join(identity.cert_pem for identity in identities)).hexdigest()


def test_a_password(shop, page):
    assert printed(shop, "api") == {"first-token-value"}
    output = page.run("A password")
    assert printed(shop, "api") == {"second-token-value"} and "token-value" not in output


def test_a_certificate(shop, page):
    page.run("A certificate")
    assert printed(shop, "web") == {digest(RENEWED, WEB_CA)}


def test_a_ca(shop, page):
    page.run("A CA", timeout=600)
    assert printed(shop, "mesh") == {digest(REISSUED, NEW_CA)}


def test_a_write_that_changes_nothing_ends_but_a_pod_without_the_guard_stays_in_doubt(cluster, shop, page):
    def follow(*args):
        return binary.run("rotation", "api-token", "-n", shop, f"--grace={GRACE}", "-o", "json", *args,
                          env=cluster.env)

    pods = incidents.pod_uids(shop, "api")
    secret = shop.get("secrets", "api-token")
    shop.apply({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "api-token", "labels": {"a": "b"}},
                "data": secret["data"]})
    assert follow("--wait").returncode == 0 and incidents.pod_uids(shop, "api") == pods
    assert "asked" in shop.get("guardreports", "deployment.api")["confirmed"]

    deploy(shop, "batch", {"tenantguard.dev/inject": "false"})
    assert printed(shop, "batch") == {"second-token-value"}
    shop.secret("api-token", {"token": "third-token-value"})
    assert "Keep the old value valid" in page.run("Rotate a Secret", findings=True)
    assert [user["state"] for user in follow().json["users"] if user["name"] == "batch"] == ["Unguarded"]


def test_a_label_is_no_change_and_a_removed_key_is_one(cluster, shop):
    def states():
        users = binary.run("rotation", "extras", "-n", shop, "-o", "json", env=cluster.env).json["users"]
        return [user["state"] for user in users]

    shop.secret("extras", {"tls.crt": b"a", "ca.crt": b"b", "old": b"c"})
    written = time.time()
    wait_until(lambda: time.time() > written + 1, "the next second")
    deploy(shop, "plain", {"tenantguard.dev/inject": "false"}, "extras")
    printed(shop, "plain")
    shop.kubectl("label", "secret", "extras", "a=b")
    assert states() == ["Done"]
    shop.patch("secrets", "extras", {"data": {"old": None}})
    assert states() == ["KeyMayBeGone"]
