"""Argo's Rollouts, in each command."""

import json

from support import binary
from support.controller_rig import rig_fixture  # noqa: F401
from support.fleet import add_namespace, add_workload, finding, pod_from, pod_spec, reference
from support.heal_rig import Change, Workload
from support.objects import LONG_AGO, from_secret, kubectl_env, secret, workload
from support.wait import wait_until

HASH = {"rollouts-pod-template-hash": "5c7d"}


def rollout(spec):
    made = {**workload(spec, "Rollout"), "apiVersion": "argoproj.io/v1alpha1"}
    made["spec"].update(replicas=2, strategy={"canary": {}})
    return made


def add_rollout(api, image=None):
    api.custom_kinds["rollouts"] = "Rollout"
    add_namespace(api, "shop")
    owner = rollout(pod_spec())
    owner["metadata"].update(generation=1, creationTimestamp=LONG_AGO)
    owner["status"] = {"observedGeneration": "1", "currentPodHash": "5c7d", "stableRS": "5c7d",
                       "replicas": 2, "updatedReplicas": 2}
    replica_set = workload(pod_spec(), "ReplicaSet", "db-5c7d")
    replica_set["metadata"].update(labels={"app": "db"},
                                   ownerReferences=[reference(api.put("rollouts", owner))])
    replica_set = api.put("replicasets", replica_set)
    pods = [pod_from(replica_set["spec"]["template"], replica_set, f"db-5c7d-{name}", HASH) for name in "ab"]
    if image:
        pods[0]["spec"]["containers"][0]["image"] = image
    return [api.put("pods", pod) for pod in pods]


def test_check_finds_a_key_that_a_rollout_lacks():
    spec = {"containers": [{"name": "app", "image": "app:1", "env": [from_secret("P", "auth", "passwrod")]}]}
    objects = [rollout(spec), secret("auth", {"password": "k3Jx91mQpz"})]
    found, = binary.run("check", "-", "--output=json", input=json.dumps(objects)).json["findings"]
    assert (found["code"], found["workload"]) == ("CredentialMissing", "shop/rollout.db")


def test_inject_guards_a_rollout():
    plain = rollout(pod_spec(wired=False, secret="tls"))
    guarded = binary.run("inject", "--kinds=all", "--image=guard:1", "-", input=json.dumps(plain)).json
    assert [guard["name"] for guard in guarded["spec"]["template"]["spec"]["initContainers"]] == [
        "tenantguard"]


def test_scan_reads_rollouts_only_where_there_are_some(rig, tmp_path):
    def scan():
        return binary.run("scan", "-A", "--output=json", env=kubectl_env(rig.api, tmp_path / "home")).json

    add_workload(rig.api)
    assert not scan()["findings"] and not rig.api.seen(plural="rollouts")
    add_rollout(rig.api, "other:1")
    found, = scan()["findings"]
    assert (found["code"], found["workload"]) == ("ImageMismatch", "shop/rollout.db")


def test_the_controller_watches_rollouts_once_there_are_some(rig):
    add_workload(rig.api)
    controller = rig.start()
    rig.wait_for()
    assert not rig.api.seen(plural="rollouts")
    pods = add_rollout(rig.api)
    wait_until(lambda: rig.report("rollout.db"))
    for pod in pods:
        rig.caller(pod).report(finding("KeyMismatch"))
    wait_until(lambda: not rig.unchecked("rollout.db"))
    report = rig.wait_for("KeyMismatch", name="rollout.db")
    assert report["workload"] == {"kind": "Rollout", "name": "db"}
    assert report["metadata"]["ownerReferences"][0]["apiVersion"] == "argoproj.io/v1alpha1"
    assert controller.metrics()['tenantguard_workloads{kind="Rollout"}'] == 1


class HealedRollout(Workload):
    def __init__(self, api, **options):
        api.custom_kinds["rollouts"] = "Rollout"
        super().__init__(api, replicas=2, kind="Rollout", **options)

    def create(self):
        self.declared["apiVersion"] = "argoproj.io/v1alpha1"
        self.declared["status"].update(observedGeneration="1", currentPodHash="hash", stableRS="hash")
        self.kind = "Deployment"  # which has the rig make a ReplicaSet
        super().create()

    def _pod(self, ordinal):
        pod = super()._pod(ordinal)
        pod["metadata"]["labels"]["rollouts-pod-template-hash"] = pod["metadata"]["labels"].pop(
            "pod-template-hash")
        return pod

    def _own_pods(self):
        return self.pods()


def test_a_rollout_is_healed_by_eviction_once_its_canary_is_promoted(rig):
    db = HealedRollout(rig.api)
    db.patch({"status": {"stableRS": "earlier"}})
    rig.start("--heal-remedy=restart", "--heal-remedy=surge", "--heal-steady=1s")
    Change(rig).reach(db)
    db.wait_for_holds("RolloutUnderWay")
    db.patch({"status": {"stableRS": "hash"}})
    for count in 1, 2:
        rig.caller(db.wait_for_replacement(count)).report()
    db.wait_for_heals(("restart", "cured"))


def test_a_rollout_that_writes_a_claim_is_held(rig):
    def on_a_claim(spec):
        pod = spec["template"]["spec"]
        pod["volumes"].append({"name": "data", "persistentVolumeClaim": {"claimName": "data"}})
        pod["containers"][0].setdefault("volumeMounts", []).append({"name": "data", "mountPath": "/data"})

    db = HealedRollout(rig.api, shape=on_a_claim)
    rig.start("--heal-remedy=restart", "--heal-steady=1s")
    Change(rig).reach(db)
    db.wait_for_holds("ConcurrentWriters")
