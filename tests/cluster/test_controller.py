"""The controller against the real API server, with Roles only. Faults that need a fake are in tests/cli."""

import pytest

from support import example
from support.manual import Page
from support.wait import wait_until


@pytest.fixture(scope="module")
def site(new_namespace, controller):
    shop, isolated = new_namespace(), new_namespace()
    release = controller(shop, isolated, values={"controller": {"grace": "5s", "heartbeat": "2s"},
                                                 "secrets": [f"{shop}/named"]})
    return shop, isolated, release


def message_of(namespace, report, code):
    found = (namespace.get("guardreports", report) or {}).get("findings", [])
    return " ".join(entry["message"] for entry in found if entry["code"] == code)


def test_silent_agents_and_their_causes(cluster, node, image, site):
    _, isolated, _ = site
    isolated.secret(example.SECRET, example.key_pairs()[0])
    with cluster.cut_off(isolated, dns=True):
        isolated.apply(example.statefulset(image, replicas=1),
                       example.statefulset(f"{cluster.registry}/tenantguard:missing", "unpullable", 1))
        isolated.wait_ready("db-0")
        before = example.lives(isolated)
        wait_until(lambda: "network policy" in message_of(isolated, "db", "AgentSilent"))
        wait_until(lambda: "cannot be pulled" in message_of(isolated, "unpullable", "AgentSilent"))
    isolated.wait_for_codes("db")
    assert example.lives(isolated) == before
    event = wait_until(lambda: isolated.events("AgentSilent"))[0]
    assert (event["type"], event["involvedObject"]["kind"]) == ("Warning", "Pod")


def test_reports_go_with_their_statefulsets(image, site, new_namespace):
    shop, _, _ = site
    unlisted = new_namespace()
    unlisted.apply(example.statefulset(image, "unseen", 0))
    for cascade in ("background", "orphan"):
        shop.apply(example.statefulset(image, cascade, 0))
        shop.wait_for_codes(cascade)
        shop.kubectl("delete", "statefulset", cascade, f"--cascade={cascade}", "--wait=false")
    wait_until(lambda: not shop.get("guardreports", "background") and not shop.get("guardreports", "orphan"),
               timeout=240)
    assert unlisted.items("guardreports") == [] and not unlisted.get("configmaps", "tenantguard")


def test_a_named_secret_and_the_manual(cluster, image, site, tmp_path):
    shop, _, release = site
    home, name = release.namespace, release.namespace.items("services")[0]["metadata"]["name"]
    shop.apply(example.statefulset(image, replicas=0))
    shop.secret("named", example.key_pairs()[1])
    home.wait_for_codes(f"{name}.controller", "KeyMismatch")
    wait_until(lambda: home.events("KeyMismatch"))

    def published_ca():
        return wait_until(lambda: shop.get("configmaps", "tenantguard"))["data"]["ca.crt"]

    first_ca, secret = published_ca(), home.get("secrets", f"{name}-ca")
    home.delete("secrets", f"{name}-ca")
    assert wait_until(lambda: home.get("secrets", f"{name}-ca"))["data"] == secret["data"]

    names = {"-n shop": f"-n {shop}", "namespace=tenantguard": f"namespace={home}",
             " name=tenantguard": f" name={name}"}
    metrics, reports, install = (Page(page, tmp_path, env=cluster.env, replace=names)
                                 for page in ("docs/alerts.md", "docs/status.md", "docs/install.md"))
    assert f'workload="{name}.controller",code="KeyMismatch",severity="error"}} 1' in metrics.run("Metrics")
    assert "KeyMismatch" in reports.run("GuardReport")
    install.run("Replacing the CA")
    wait_until(lambda: published_ca() != first_ca)
    assert "warning" not in release.logs()
