"""Incidents 1 and 4 under the real MinIO Operator."""

import base64

import pytest

from support import binary, incidents, pki
from support.minio import TENANTS, push_minio
from support.minio_operator import PEERS, Operator, images_of, registry_for_pods, wait_green
from support.s3 import SteadyLoad
from support.wait import wait_until

pytestmark = pytest.mark.peer(*PEERS)


@pytest.fixture(scope="module")
def ns(new_namespace):
    return new_namespace()


@pytest.fixture(scope="module")
def operator(cluster, node, ns):
    with Operator(cluster, ns) as running:
        yield running


@pytest.fixture(scope="module")
def registry(cluster, node):
    with registry_for_pods(cluster) as address:
        yield address


@pytest.fixture(scope="module")
def tenant(cluster, ns, operator, registry):
    deployed = operator.deploy(ns, {"image": push_minio(cluster).replace(cluster.registry, registry)})
    wait_green(deployed)
    deployed.store("/kept/object", b"before the cure")
    return deployed


@pytest.fixture(scope="module")
def release(controller, ns, operator):
    return controller(ns, values={"controller": {"grace": "10s"}, "heal": {
        "remedies": ["sync-image", "reissue"], "secrets": [f"{operator.namespace}/sts-tls", f"{ns}/t-tls"]}})


def spoil_key(namespace, name):
    key = base64.b64encode(pki.leaf().key_pem).decode()
    namespace.patch("secrets", name, {"data": {"private.key": key}})


def wait_reissued(release, target):
    def cured():
        report, = release.namespace.items("guardreports")
        assert ("reissue", target, "cured") in incidents.heals(release.namespace,
                                                               report["metadata"]["name"]), report
        return "KeyMismatch" not in binary.codes(report)

    wait_until(cured, f"{target} to be issued again", 600)


def test_incident_1_sync_image(cluster, ns, tenant, registry, release):
    image = push_minio(cluster, "RELEASE.2030-01-01T00-00-00Z").replace(cluster.registry, registry)
    before = incidents.pod_uids(ns)
    tenant.patch(image=image)
    ns.wait_for_codes("t-pool-0", "TemplateBehindOwner")
    wait_until(lambda: "permission denied" in ns.get("guardreports", "t-pool-0")["findings"][0]["message"],
               "the operator's error to be quoted", 300)
    assert incidents.pod_uids(ns) == before

    with SteadyLoad(tenant.s3(timeout=3), "/kept/object", b"before the cure") as load:
        incidents.allow_healing(ns, TENANTS, "t")
        wait_until(lambda: incidents.heals(ns,
                                           "t-pool-0") == [("sync-image", "statefulset/t-pool-0", "cured")],
                   "the cure", 600)
        wait_until(lambda: load.quiet_for(5), "requests to succeed again", 300)
    print(f"{load.failed} requests failed during the cure")
    assert images_of(tenant.wait_ready(), "minio") == {image}
    assert any("together, now that" in event["message"] for event in ns.events("HealApplied"))
    wait_green(tenant)
    assert tenant.load("/kept/object") == b"before the cure"
    ns.wait_for_codes("t-pool-0")


def test_a_tenants_own_secret_is_reissued_without_a_restart(ns, tenant, release):
    before = incidents.pod_uids(ns)
    spoil_key(ns, "t-tls")
    wait_reissued(release, f"secret/{ns}/t-tls")
    assert incidents.pod_uids(ns) == before
    assert "tenantguard.dev/reissued" not in tenant.get()["metadata"].get("annotations", {})


def test_incident_4_reissue(operator, release):
    release.upgrade({"heal": {"paused": True}})
    spoil_key(operator.namespace, "sts-tls")
    operator.namespace.delete("pods", operator.pod()["metadata"]["name"])
    wait_until(lambda: "private key does not match public key" in operator.logs(), "the operator to crash",
               300)
    wait_until(lambda: "KeyMismatch" in binary.codes(release.namespace.items("guardreports")[0]))
    release.upgrade({"heal": {"paused": False}})
    wait_reissued(release, f"secret/{operator.namespace}/sts-tls")
    operator.wait_ready()
