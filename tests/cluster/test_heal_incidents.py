"""The five incidents side by side under one controller: found with healing off, then cured."""

import json
from types import SimpleNamespace

import pytest

from support import binary, incidents
from support.minio import TENANTS
from support.wait import holds_for, wait_until

EXPECTED = {
    "t-pool-0": ["TemplateBehindOwner"],
    "t-pool-1": ["TemplateBehindOwner"],
    "pinned": ["ImageNotAllowed"],
    "parallel": ["PodStuckOnOldRevision"],
    "ordered": ["PodStuckOnOldRevision"],
    "flashing": ["PodStuckOnOldRevision"],
}


def own_report(release):
    reports = release.namespace.items("guardreports")
    return reports[0] if reports else {}


def state(cluster, ns):
    """All that any remedy could change."""
    crd = cluster.get("customresourcedefinitions", incidents.STACKGRES_CRD)
    return {"pods": incidents.pod_uids(ns),
            "sets": {item["metadata"]["name"]: item["metadata"]["generation"]
                     for item in ns.items("statefulsets")},
            "secret": ns.get("secrets", "sts-tls")["metadata"]["resourceVersion"],
            "crd": crd["metadata"]["generation"]}


@pytest.fixture(scope="module")
def site(cluster, controller, new_namespace):
    """Everything is broken and annotated for healing, but the chart enables no remedy."""
    ns = new_namespace()
    incidents.allow_healing(cluster, "namespaces", ns.name)
    incidents.crashing_set(ns, "parallel")
    incidents.crashing_set(ns, "ordered", policy="OrderedReady")
    incidents.flashing_set(ns, "flashing")
    incidents.foreign_image(ns)
    incidents.crd_without_status(cluster, ns)
    incidents.issue_sts_tls(ns, mismatched=True)
    image = incidents.tenant_behind(cluster, ns, pools=(2, 2))
    for name in ("parallel", "ordered", "flashing"):
        incidents.correct_args(ns, name)
    before = state(cluster, ns)
    release = controller(ns, values={"controller": {"grace": "3s"}, "allowRegistries": [cluster.registry],
                                     "heal": {"secrets": [f"{ns}/sts-tls"],
                                              "crds": [incidents.STACKGRES_CRD]}})
    reports = {name: ns.wait_for_codes(name, *codes) for name, codes in EXPECTED.items()}
    wait_until(lambda: {"CrdStatusMissing", "KeyMismatch"} <= set(binary.codes(own_report(release))),
               "the controller's own report")
    yield SimpleNamespace(ns=ns, release=release, image=image, before=before, reports=reports)
    cluster.delete("customresourcedefinitions", incidents.STACKGRES_CRD)


@pytest.fixture(scope="module")
def healing(site):
    site.release.upgrade({"heal": {"remedies": incidents.ALL_REMEDIES, "namespaceRate": 10}})
    incidents.use_own_image(site.ns)
    return site


def test_each_is_found_with_its_evidence(site):
    message = {name: report["findings"][0]["message"] for name, report in site.reports.items()}
    assert message["t-pool-0"].count(incidents.UPDATE_ERROR) == 1 and site.image in message["t-pool-0"]
    wait_until(lambda: "the pull is failing" in json.dumps(site.ns.get("guardreports", "pinned")))
    for name in ("parallel", "ordered"):
        wait_until(lambda: "differ in containers[trino].args" in json.dumps(site.ns.get("guardreports",
                                                                                        name)))
        assert "not enabled" in incidents.notes(site.ns, name)
    assert incidents.write_status(site.ns) == 404
    assert "unknown option" not in json.dumps([site.ns.items("guardreports"), site.ns.events(),
                                               site.release.logs()])


def test_scan_and_check_agree_with_the_controller(cluster, site):
    def essence(findings):
        return {(item["code"], item["severity"], item["subject"], item["message"], item["fix"])
                for item in findings
                if item["code"] not in ("KeyMismatch", "CredentialMissing")}

    def agree():
        published = [item for report in site.ns.items("guardreports") + [own_report(site.release)]
                     for item in report.get("findings") or []]
        options = ("--grace=3s", f"--allow-registry={cluster.registry}", "--output=json")
        kinds = f"statefulsets,pods,controllerrevisions,tenants.minio.min.io,{incidents.STACKGRES_CRD}"
        dump = (site.ns.kubectl("get", kinds, "-o", "yaml")
                + "---\n" + cluster.kubectl("get", "crd", incidents.STACKGRES_CRD, "-o", "yaml"))
        assert essence(binary.run("check", "-", *options, input=dump).json["findings"]) == essence(published)
        scanned = binary.run("scan", "-n", site.ns, "--secrets=false", *options, env=cluster.env)
        assert essence(scanned.json["findings"]) == essence(published)
        return True

    wait_until(agree, "check, scan and the controller to agree", 60, every=2)


def test_with_healing_off_nothing_is_touched_and_flapping_causes_no_write(cluster, site):
    def versions():
        return [site.ns.get("guardreports", name)["metadata"]["resourceVersion"]
                for name in ("t-pool-0", "flashing")]

    before = versions()
    for text in ("Updating MinIO Version", f"host t-pool-0-1:9000: {incidents.UPDATE_ERROR}"):
        incidents.set_tenant_state(site.ns, text)
        holds_for(lambda: versions() == before, 3, "the reports to stay as they are")
    assert state(cluster, site.ns) == site.before
    assert not site.ns.events("HealApplied")


def test_incident_1_sync_image_updates_every_pool_and_restarts_the_rest_together(healing):
    ns = healing.ns
    wait_until(lambda: incidents.heals(ns, "t-pool-0") == [("sync-image", "statefulset/t-pool-0", "cured")],
               "the cure to be verified", 240)
    for name in ("t-pool-0", "t-pool-1"):
        wait_until(lambda: incidents.is_rolled_out(ns, name))
        assert {pod["spec"]["containers"][0]["image"]
                for pod in ns.items("pods", f"app={name}")} == {healing.image}
        ns.wait_for_codes(name)
    assert incidents.heals(ns, "t-pool-1") == []
    assert any("together, now that" in event["message"] for event in ns.events("HealApplied"))
    assert ns.get(TENANTS, "t")["spec"]["image"] == healing.image


def test_incident_2_is_cured_by_an_allowed_image(healing):
    wait_until(lambda: incidents.is_rolled_out(healing.ns, "pinned"), timeout=240)
    healing.ns.wait_for_codes("pinned")


def test_incident_3_add_status_lets_the_operator_write(healing):
    wait_until(lambda: incidents.write_status(healing.ns) == 200, "status writes to succeed")
    wait_until(lambda: "CrdStatusMissing" not in binary.codes(own_report(healing.release)), timeout=240)


def test_incident_4_reissue_deletes_the_secret_once(healing):
    wait_until(lambda: not healing.ns.get("secrets", "sts-tls"), "the Secret to be deleted")
    incidents.issue_sts_tls(healing.ns)
    name = own_report(healing.release)["metadata"]["name"]
    cured = [("add-status", f"crd/{incidents.STACKGRES_CRD}", "cured"),
             ("reissue", f"secret/{healing.ns}/sts-tls", "cured")]
    wait_until(lambda: sorted(incidents.heals(healing.release.namespace, name)) == cured, "both cures", 240)
    healing.release.namespace.wait_for_codes(name)


@pytest.mark.parametrize("name, pods", [("parallel", [1, 0]), ("ordered", [0])])
def test_incident_5_evict_replaces_the_stuck_pods(healing, name, pods):
    cured = [("evict", f"pod/{name}-{ordinal}", "cured") for ordinal in pods]
    wait_until(lambda: incidents.heals(healing.ns, name) == cured, f"{cured}", 300)
    wait_until(lambda: incidents.is_rolled_out(healing.ns, name))
    healing.ns.wait_for_codes(name)
    wait_until(lambda: [event for event in healing.ns.events("Healed")
                        if event["involvedObject"]["name"] == name])
    assert 'tenantguard_heals_total{remedy="evict",result="cured"} 0' not in healing.release.metrics()
    assert 'tenantguard_heals_total{remedy="delete-stuck",result="applied"} 0' in healing.release.metrics()


def test_incident_5_a_pod_that_flashes_ready_is_replaced_too(healing):
    wait_until(lambda: incidents.is_rolled_out(healing.ns, "flashing"), timeout=240)
    wait_until(lambda: incidents.heals(healing.ns, "flashing") == [("evict", "pod/flashing-0", "applied")])
