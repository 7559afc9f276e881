"""Four servers of real MinIO with our image as their sidecar. The tests share them, and run in order."""

import http.client
import re
import subprocess

import pytest
import yaml

from support import minio, pki
from support.cluster import is_ready
from support.manual import Page
from support.wait import holds_for, wait_until

OBJECT = ("/bucket/object", b"kept through everything" * 1000)
REPORT = "t-pool-0"


@pytest.fixture(scope="module")
def release(controller, new_namespace):
    namespace = new_namespace()
    return controller(namespace), namespace


@pytest.fixture(scope="module")
def page(cluster, release, tmp_path_factory):
    return Page("docs/minio.md", tmp_path_factory.mktemp("manual"), cluster.env,
                {"my-namespace": release[1], "my-tenant": "t"})


@pytest.fixture(scope="module")
def tenant(cluster, image, release, page):
    wiring = yaml.safe_load(page.snippet("Connect the pods to the controller"))["spec"]
    assert wiring == minio.WIRING
    created = minio.Tenant(cluster, release[1], image, {"features": {"bucketDNS": True}, **wiring})
    created.create(env={"TENANTGUARD_GRACE": "40s"})
    created.wait_ready()
    created.store(*OBJECT)
    return created


def sidecar_log(tenant, pod="t-pool-0-0"):
    return tenant.namespace.logs(pod, "sidecar")


def test_it_starts_and_serves_and_nothing_is_found(tenant, page):
    assert tenant.load(OBJECT[0]) == OBJECT[1]
    assert f'"https://t-pool-0-{{0...3}}.t-hl.{tenant.namespace}.svc.cluster.local/export"' in (
        tenant.config_file("t-pool-0-3"))
    tenant.namespace.wait_for_codes(REPORT)
    for pod in tenant.pod_names:
        log = tenant.namespace.logs(pod, "validate-arguments") + sidecar_log(tenant, pod)
        assert minio.logged_codes(log) == []
        assert "data volumes" not in log and "not connected" not in log
    assert "ready: MinIO answers" in page.run("Read the findings")


def test_ready_answers_on_both_address_families(tenant, node):
    for address in ("127.0.0.1", "[::1]"):
        tenant.namespace.kubectl("exec", "t-pool-0-0", "-c", "minio", "--",
                                 "wget", "-q", "-O", "-", f"http://{address}:4444/ready")
    from_outside = http.client.HTTPConnection(tenant.wait_ready()[0]["status"]["podIP"], 4224, timeout=60)
    from_outside.request("POST", "/sidecar/v1/config?c=0")
    assert from_outside.getresponse().status == 200


def test_buckets_get_services_and_others_keep_theirs(tenant):
    """Not the first bucket: a MinIO that has only just started may make one without calling its sidecar."""
    namespace, s3 = tenant.namespace, tenant.s3()
    wait_until(lambda: s3.put("/lasting"), "a bucket")
    target = namespace.get("services", "lasting")["spec"]["externalName"]
    assert target == f"minio.{namespace}.svc.cluster.local"
    for bucket in ("brief", "t-hl"):
        wait_until(lambda: s3.put(f"/{bucket}"), f"bucket {bucket}")
        assert namespace.get("services", bucket)
        wait_until(lambda: s3.request("DELETE", f"/{bucket}")[0] in (204, 404), f"bucket {bucket} to go")
    assert not namespace.get("services", "brief")
    assert namespace.get("services", "t-hl")["spec"]["clusterIP"] == "None"
    assert b"InvalidBucketName" in s3.request("PUT", "/with.dot")[1]


def test_it_stays_ready_without_the_api_server_and_the_controller(cluster, node, tenant):
    def readiness():
        pods = [tenant.namespace.get("pods", name) for name in tenant.pod_names]
        assert all(map(is_ready, pods))
        return [status["restartCount"] for pod in pods for status in pod["status"]["containerStatuses"]]

    tenant.wait_ready()
    with cluster.cut_off(tenant.namespace, dns=True):
        tenant.patch(env=[{"name": "NOT_YET", "value": "1"}])
        holds_for(lambda: readiness() == [0] * 8, 25, "every pod is Ready")
        assert "NOT_YET" not in tenant.config_file("t-pool-0-0")
    for pod in tenant.pod_names:
        wait_until(lambda: "changed: NOT_YET" in sidecar_log(tenant, pod), "the change to arrive", 240)
    tenant.patch(env=None)
    wait_until(lambda: "NOT_YET" not in tenant.config_file("t-pool-0-0"), "the change to be undone")
    tenant.namespace.wait_for_codes(REPORT)
    assert tenant.load(OBJECT[0]) == OBJECT[1]


def test_a_mismatched_key_is_reported_from_the_api(tenant):
    namespace = tenant.namespace
    sound = namespace.get("secrets", "t-tls")["data"]
    namespace.secret("t-tls", {**minio.autocert_files(namespace.name), "private.key": pki.leaf().key_pem})
    report = namespace.wait_for_codes(REPORT, "KeyMismatch")
    assert {finding["subject"] for finding in report["findings"]} == {"secret/t-tls/private.key"}
    namespace.patch("secrets", "t-tls", {"data": sound})
    namespace.wait_for_codes(REPORT)


def test_a_new_password_is_stale_until_the_suggested_command_is_run(cluster, tenant):
    namespace, password = tenant.namespace, "c7Rw2-aNb58-tYe4u"
    namespace.secret("t-env", {"config.env": minio.CONFIG.replace(minio.PASSWORD, password)})
    finding = namespace.wait_for_codes(REPORT, "SecretStale")["findings"][0]
    assert finding["message"].endswith(": MINIO_ROOT_PASSWORD")
    assert not re.search(f"{password}|{minio.PASSWORD}", f"{finding}{sidecar_log(tenant)}")

    subprocess.run(finding["fix"][finding["fix"].index("kubectl "):], shell=True, env=cluster.env, check=True)
    tenant.wait_ready()
    assert tenant.load(OBJECT[0], password) == OBJECT[1]
    namespace.wait_for_codes(REPORT)
