"""`tenantguard inject`: what it finds, what it adds, and what it leaves alone."""

import copy
import json
import os
import re
import subprocess

import pytest
import yaml

from support import binary
from support.injection import (IMAGE, added_secrets, containers, guards, inject, key_ref, mounts, of_kind,
                               options, pod_spec, run_inject as run, statefulset, with_volume)

OPTIONAL = {"optional": True}
CLAIM = {"persistentVolumeClaim": {"claimName": "c"}}

WRITTEN = """\
# The café's database
apiVersion: v1
kind: ConfigMap
metadata:   {name: 'db'}
data: {mode: "0440", enabled: 'yes'}
---
kind: StatefulSet   # the kind first
apiVersion: apps/v1
metadata:
    name: db
spec:
    template:
        metadata:
            labels: &labels {app: db, version: "1.10"}
        spec:
            volumes:
                # readable by the group
                - name: tls
                  secret: {secretName: db-tls, defaultMode: 0440}
            containers:
                - name: db
                  image: postgres:16
                  args: ['no', "1e3", '~']
                  volumeMounts: [{name: tls, mountPath: /certs}]
                  command:
                      - |
                        exec postgres
    selector:
        matchLabels: *labels
...
# the end
"""


def test_a_tls_volume_a_password_and_a_claim_are_guarded():
    workload = statefulset(app={"image": "mirror.example/library/postgres:16"},
                           spec={"initContainers": [{"name": "prepare", "image": "busybox"}]})
    spec = inject(workload)

    assert [item["name"] for item in spec["initContainers"]] == ["prepare", "tenantguard-init", "tenantguard"]
    assert spec["containers"] == pod_spec(workload)["containers"]
    init, agent = guards(spec)
    assert (init["args"], agent["args"]) == (["init"], ["agent"])
    assert (init.get("restartPolicy"), agent["restartPolicy"]) == (None, "Always")
    for container in init, agent:
        assert container["image"] == IMAGE
        assert options(container) == {
            "profile": "postgres", "secret": "/certs", "writable": "/data",
            "env-secret": "/guard/secret/db-auth", "variable": "PASSWORD=/guard/secret/db-auth/password",
            "ignore": "ModeTooOpen:/guard/secret/db-auth/password",
            **({"other-ports": "5432"} if container is agent else {})}
        assert container["resources"] == {"requests": {"cpu": "5m", "memory": "12Mi"},
                                          "limits": {"cpu": "50m", "memory": "32Mi"}}
        assert container["securityContext"] == {
            "runAsNonRoot": True, "allowPrivilegeEscalation": False, "readOnlyRootFilesystem": True,
            "capabilities": {"drop": ["ALL"]}}
        assert mounts(container)["/certs"]["readOnly"] and "readOnly" not in mounts(container)["/data"]
        assert not [field for field in container if "Probe" in field]
    assert mounts(agent) == mounts(init)
    assert not [volume for volume in spec["volumes"] if "emptyDir" in volume], "it would stop kubectl drain"
    assert added_secrets(spec) == [
        {"secretName": "db-auth", "items": [{"key": "password", "path": "password"}], **OPTIONAL}]


@pytest.mark.parametrize("newline, encoding", [("\n", "utf-8"), ("\r\n", "utf-8-sig"), ("\r\n", "utf-16")])
def test_the_text_only_gains_lines(newline, encoding):
    text = subprocess.run([*binary.COMMAND, "inject", "--image", IMAGE], env=binary.environment(), check=True,
                          input=WRITTEN.replace("\n", newline).encode(encoding),
                          capture_output=True).stdout.decode(encoding)

    lines = iter(text.split(newline))
    assert all(line in lines for line in WRITTEN.split("\n"))
    assert text.count("\n") == text.count(newline)
    assert list(yaml.safe_load_all(text)) == list(yaml.safe_load_all(run(WRITTEN).stdout))
    assert options(guards(pod_spec(list(yaml.safe_load_all(text))[1]))[1])["secret"] == "/certs"


@pytest.mark.parametrize("indent", [None, 4])
def test_json_stays_json_in_its_order(indent):
    typed = {"apiVersion": "apps/v1", "kind": "StatefulSetList",
             "items": [{"spec": statefulset()["spec"], "metadata": {"generation": 2**62 + 1, "name": "😀"}}]}
    result = run(json.dumps(typed, indent=indent)).json["items"][0]

    assert list(result.items())[1] == ("metadata", typed["items"][0]["metadata"])
    assert pod_spec(result) == inject(statefulset())


def test_several_files_become_one_stream_and_a_bad_one_stops_all_output(tmp_path):
    files = [tmp_path / "a.json", tmp_path / "b.yaml"]
    files[0].write_text(json.dumps(statefulset()), "utf-16")
    files[1].write_text("kind: Service", "utf-8-sig")
    first, second = yaml.safe_load_all(run("", *files).stdout)
    assert guards(pod_spec(first)) and second == {"kind": "Service"}

    files[1].write_text("kind: Service\nspec:\n\tpassword: hunter2\n")
    done = run("", *files)
    assert (done.returncode, done.stdout) == (2, "")
    assert "b.yaml: line 3" in done.stderr and "hunter2" not in done.stderr


@pytest.mark.parametrize("change", [
    {"kind": "Job", "apiVersion": "batch/v1"}, {"kind": "Deployment"}, {"apiVersion": "apps.kruise.io/v1"}])
def test_other_kinds_pass_unchanged(change):
    text = yaml.safe_dump({**statefulset(), **change})
    done = run(text)
    assert done.stdout == text and "no StatefulSet" in done.stderr


@pytest.mark.parametrize("kind", ["Deployment", "DaemonSet"])
def test_all_kinds_are_guarded_when_asked_and_only_if_they_use_a_secret_or_a_claim(kind):
    def is_guarded(workload, *flags):
        done = run(json.dumps(workload), *flags)
        assert ("warning" in done.stderr) == (done.json == workload)
        return bool(guards(pod_spec(done.json)))

    agent, = guards(inject(of_kind(kind, statefulset()), "--kinds=all"))
    assert options(agent)["secret"] == "/certs"
    assert is_guarded(of_kind(kind, with_volume(CLAIM)), "--kinds=all")
    assert not is_guarded(of_kind(kind, statefulset(labels={"tenantguard.dev/inject": "all"})))
    opted_out = statefulset(labels={"tenantguard.dev/inject": "false"})
    assert not is_guarded(of_kind(kind, opted_out), "--kinds=all")
    bare = with_volume({"configMap": {"name": "c"}})
    pod_spec(bare)["imagePullSecrets"] = [{"name": "pull"}]
    assert not is_guarded(of_kind(kind, bare), "--kinds=all")
    assert is_guarded(bare, "--kinds=all")


@pytest.mark.parametrize("workload, flags", [
    (with_volume({"secret": {"secretName": "db-tls"}}), []),
    (of_kind("Deployment", with_volume(CLAIM)), []),
    (of_kind("Deployment", statefulset()), ["--sidecar=ordinary"]),
    (of_kind("Deployment", statefulset()), ["--default-annotation=tenantguard.dev/enforce=true"]),
    *((of_kind("Deployment", statefulset(annotations=dict([option]))), []) for option in [
        ("enforce", "true"), ("fix-modes", "true"), ("stage", "/certs"), ("writable", "/data")])])
def test_the_init_container_is_added_where_the_application_must_wait_for_it(workload, flags):
    added = guards(inject(workload, "--kinds=all", *flags))
    assert [guard["args"] for guard in added] == [["init"], ["agent"]]


def test_it_names_the_workloads_with_secrets_that_it_leaves_out():
    plain = {"env": [], "volumeMounts": []}
    done = run(yaml.safe_dump_all([
        statefulset(), of_kind("Deployment", statefulset("web")), of_kind("DaemonSet", statefulset("logs")),
        of_kind("Deployment", statefulset("plain", app=plain)),
        of_kind("Deployment", statefulset("opted-out", {"tenantguard.dev/inject": "false"}))]))
    assert re.findall(r"(\S+): not guarded.*--kinds all", done.stderr) == ["deployment/web", "daemonset/logs"]


def test_jobs_and_bare_pods_are_never_guarded():
    workload = statefulset(labels={"tenantguard.dev/inject": "all"})
    job = {**of_kind("Job", workload), "apiVersion": "batch/v1"}
    cron_job = {**job, "kind": "CronJob", "spec": {"jobTemplate": {"spec": job["spec"]}}}
    text = yaml.safe_dump_all([job, cron_job, {"apiVersion": "v1", "kind": "Pod", **job["spec"]["template"]}])
    assert run(text, "--kinds=all").stdout == text


@pytest.mark.parametrize("shape, reason", [
    ({"labels": {"tenantguard.dev/inject": "false"}}, ""),
    ({"app": {"name": "tenantguard"}}, "container of its own named tenantguard"),
    ({"spec": {"volumes": [{"name": "tenantguard", "emptyDir": {}}]}}, "volume of its own"),
    ({"claim": "tenantguard"}, "volume of its own"),
    ({"spec": {"os": {"name": "windows"}}}, "no image for windows"),
    ({"spec": {"nodeSelector": {"kubernetes.io/os": "windows"}}}, "no image for windows"),
    ({"spec": {"nodeSelector": {"kubernetes.io/arch": "s390x"}}}, "no image for s390x"),
    ({"spec": {"initContainers": {"name": "no dash"}}}, "not a list"),
    ({"spec": {"volumes": [{"name": f"v{n}"} for n in range(501)]}}, "more than 500 volumes"),
    ({"spec": {"volumes": [{"name": "v", "projected": {"sources": [{"secret": {"name": "s"}}] * 100}}]},
      "app": {"volumeMounts": [{"name": "v", "mountPath": "/v"}] * 100}}, "more than 20000 values"),
])
def test_a_set_that_the_guard_would_break_is_skipped(shape, reason):
    assert inject(statefulset(**shape), warns=reason) == pod_spec(statefulset(**shape))


def test_the_image_comes_from_the_flag_or_the_operators_variable():
    def image(*flags, variable=""):
        done = binary.run("inject", *flags, input=json.dumps(statefulset()),
                          env={"OPERATOR_SIDECAR_IMAGE": variable})
        return guards(pod_spec(done.json))[0]["image"] if done.returncode == 0 else done.stderr

    assert image(variable="a.example/guard:1") == "a.example/guard:1"
    assert image("--image", IMAGE, variable="a.example/guard:1") == IMAGE
    assert image().startswith("tenantguard:")
    assert "error: OPERATOR_SIDECAR_IMAGE" in image(variable="Not An Image")


def test_an_image_of_another_release_is_warned_of():
    def said(tag):
        return binary.run("inject", f"--image=tenantguard:{tag}", input=json.dumps(statefulset())).stderr

    own = re.search(r"\d+\.\d+\.", binary.run("version").stdout)[0]
    assert "another release" in said("0.1.0") and "another release" not in said(f"{own}9") + said("latest")


def test_an_ordinary_sidecar_goes_last():
    spec = inject(statefulset(), "--sidecar", "ordinary")
    assert [item["name"] for item in spec["containers"]] == ["db", "tenantguard"]
    assert "restartPolicy" not in spec["containers"][1]


STACKABLE = {"ephemeral": {"volumeClaimTemplate": {"spec": {"storageClassName": "secrets.stackable.tech"}}}}
SECRET = {"secret": {"secretName": "s"}}


@pytest.mark.parametrize("volume, mount, expected", [
    ({"projected": {"sources": [{"configMap": {"name": "c"}}, {"secret": {"name": "s"}}]}}, {},
     {"secret": "/v"}),
    ({"projected": {"sources": [{"serviceAccountToken": {"path": "token"}}]}}, {}, {}),
    ({"csi": {"driver": "secrets-store.csi.k8s.io"}}, {}, {"secret": "/v"}),
    ({"csi": {"driver": "csi.cert-manager.io"}}, {"subPath": "tls.key"}, {"secret": "/guard/volume/v"}),
    ({"csi": {"driver": "nfs.csi.k8s.io"}}, {}, {}),
    (STACKABLE, {}, {"secret": "/v"}),
    ({"ephemeral": {"volumeClaimTemplate": {"spec": {}}}}, {}, {"writable": "/v"}),
    ({"emptyDir": {}}, {}, {}),
    ({"hostPath": {"path": "/srv"}}, {}, {}),
    (CLAIM, {"mountPath": "/v/"}, {"writable": "/v"}),
    (CLAIM, {"readOnly": True}, {}),
    ({"persistentVolumeClaim": {"claimName": "c", "readOnly": True}}, {}, {}),
    (SECRET, {"mountPath": "/var/run/secrets/kubernetes.io/serviceaccount"}, {}),
    *[(SECRET, {"mountPath": path}, {"secret": "/guard/volume/v"})
      for path in ("/tenantguard", "/var/run", "/etc", "/a,b", "/$(HOME)", "relative")],
])
def test_volumes_are_told_apart(volume, mount, expected):
    agent = guards(inject(with_volume(volume, **mount)))[1]
    assert options(agent) == expected
    assert [path for path, item in mounts(agent).items() if item["name"] == "v"] == list(expected.values())


def test_claims_are_mounted_as_the_application_mounts_them():
    spec = inject(statefulset(app={"env": [], "volumeMounts": [
        {"name": "data", "mountPath": "/data", "subPath": "db", "mountPropagation": "Bidirectional"},
        {"name": "tls", "mountPath": "/data/certs"},
        {"name": "data", "mountPath": "/logs", "subPathExpr": "$(POD)"}]}), warns="subPathExpr")
    agent = guards(spec)[1]
    assert mounts(agent)["/data"] == {"name": "data", "mountPath": "/data", "subPath": "db",
                                      "mountPropagation": "HostToContainer"}
    assert options(agent) == {"writable": "/data", "secret": "/guard/volume/tls", "other-ports": "5432",
                              "unchecked": "volume/data=it is mounted through subPathExpr"}

    block = statefulset(app={"volumeMounts": [], "volumeDevices": [{"name": "data", "devicePath": "/dev/x"}]})
    assert "data" not in [mount["name"] for mount in guards(inject(block))[1]["volumeMounts"]]


def test_only_the_keys_in_use_are_shown_and_each_once():
    spec = inject(statefulset(app={
        "env": [key_ref("db-tls", "tls.key"), key_ref("a", "user"), key_ref("a", "password"),
                key_ref("all", "token"), key_ref("a", "user"), key_ref("a", "../up")],
        "envFrom": [{"secretRef": {"name": "all"}}]}))
    assert added_secrets(spec) == [
        {"secretName": "all", **OPTIONAL},
        {"secretName": "a", **OPTIONAL, "items": [{"key": key, "path": key} for key in ("user", "password")]}]

    items = [{"key": "k", "path": "server.key"}, {"key": "unused", "path": "other"}]
    spec = inject(with_volume({"secret": {"secretName": "s", "defaultMode": 0o440, "items": items}},
                              subPath="server.key"))
    assert added_secrets(spec) == [
        {"secretName": "s", **OPTIONAL, "items": [{"key": "k", "path": "k", "mode": 0o440}]}]
    assert "v" not in [mount["name"] for mount in guards(spec)[1]["volumeMounts"]]


def test_no_variable_of_ours_grows_past_what_the_kernel_takes():
    keys = [key_ref("s" * 250, f"{'k' * 240}{number}") for number in range(400)]
    done = run(json.dumps(statefulset(app={"image": "postgres:17", "env": keys})))
    assert "is cut short" in done.stderr
    assert max(map(len, options(guards(pod_spec(done.json))[0]).values())) < 128 << 10


@pytest.mark.parametrize("pod, app, context, app_user", [
    ({}, {}, {"runAsNonRoot": True}, "unknown"),
    ({"runAsUser": 999}, {}, {"runAsNonRoot": True}, "999"),
    ({"runAsUser": 0}, {"runAsUser": 7, "runAsGroup": 8}, {"runAsUser": 7, "runAsGroup": 8}, None),
    ({"runAsUser": 0}, {}, {"runAsNonRoot": False}, "unknown"),
    ({"fsGroup": 0}, {"runAsUser": 0, "capabilities": {"drop": ["ALL"]}}, {"runAsUser": 0}, None),
    ({"fsGroup": 1000710000}, {"runAsUser": 1000710000, "seLinuxOptions": {"level": "s0:c27,c4"}},
     {"runAsUser": 1000710000, "seLinuxOptions": {"level": "s0:c27,c4"}}, None),
    ({}, {"seccompProfile": {"type": "Localhost"}}, {"seccompProfile": {"type": "RuntimeDefault"}},
     "unknown"),
    *[({field: {"type": "Localhost"}}, {}, {field: {"type": "RuntimeDefault"}}, "unknown")
      for field in ("seccompProfile", "appArmorProfile")],
])
def test_it_runs_as_the_application_or_says_that_it_does_not(pod, app, context, app_user):
    agent = guards(inject(statefulset(spec={"securityContext": pod}, app={"securityContext": app})))[1]
    assert context.items() <= agent["securityContext"].items()
    assert agent["securityContext"].get("runAsUser") == app.get("runAsUser")
    assert options(agent).get("app-user") == app_user


def test_the_application_is_found_behind_other_containers():
    workload = statefulset(app={"image": "mongo:8", "env": []})
    spec = pod_spec(workload)
    spec["volumes"].append({"name": "other", **SECRET})
    spec["containers"][:0] = [
        {"name": "linkerd-proxy", "image": "proxy", "env": [key_ref("mesh", "token")]},
        {"name": "exporter", "image": "exporter", "env": [key_ref("metrics", "password")],
         "volumeMounts": [{"name": "other", "mountPath": "/other"}]}]
    assert options(guards(inject(workload))[1]) == {
        "profile": "mongodb", "secret": "/certs", "writable": "/data",
        "env-secret": "/guard/secret/metrics", "variable": "PASSWORD=/guard/secret/metrics/password",
        "ignore": "ModeTooOpen:/guard/secret/metrics/password", "init-secret": "/other",
        "other-ports": "5432"}

    workload["spec"]["template"]["metadata"]["annotations"] = {
        "tenantguard.dev/container": "exporter", "tenantguard.dev/exclude": "tls, metrics"}
    assert options(guards(inject(workload))[1]) == {"secret": "/other", "other-ports": "5432"}


def test_annotations_reach_the_options_of_the_container_that_has_them():
    shared = {"hostname": "db,$(X)", "profile": "go", "peer": "true", "ignore": "VolumeFull", "grace": "5m",
              "warn-before": "7d", "log-format": "json", "app-user": "5:6", "volume-full-at": "80"}
    for_init = {"enforce": "true", "fix-modes": "true"}
    for_agent = {"serves": "127.0.0.1:5432", "reload-signal": "HUP:postgres", "metrics-listen": ":9464"}
    annotations = {**shared, **for_init, **for_agent, "mirror": "a.example=b.example\n"}
    spec = inject(statefulset(annotations=annotations), "--mirror", "c.example=d.example")

    shared.update(hostname="db,$$(X)", mirror="a.example=b.example,c.example=d.example", writable="/data",
                  secret="/certs", variable="PASSWORD=/guard/secret/db-auth/password")
    shared["env-secret"], for_agent["other-ports"] = "/guard/secret/db-auth", "5432"
    assert [options(item) for item in guards(spec)] == [{**shared, **for_init}, {**shared, **for_agent}]
    assert spec["shareProcessNamespace"] is True


SERVES = {"serves": "127.0.0.1:1"}
SIGNAL = {"reload-signal": "HUP:db"}


@pytest.mark.parametrize("wrong, sound, spec", [
    *[({name: value}, {}, {}) for name, value in [
        ("profile", "oracle"), ("grace", "soon"), ("ignore", "VolumeFull,Nope"), ("enforce", "maybe"),
        ("serves", "nowhere"), ("hostname", "x" * 5000), ("hostname", "a\x1bb"), ("hostname", ""),
        ("peer", True), ("no-such-option", "1"), ("help", "true"), ("wiring-dir", "/"),
        ("container", "absent"), ("secret", "/absent"), ("writable", "/data/../etc"), ("stage", "/data"),
        ("stage", "/certs/sub"), ("writable", "/data/x," * 600), ("exclude", "tls,\x00\x1b"),
        ("metrics-listen", "any"), ("reload", "yes"), ("copied-secret", "/x"),
        ("metrics-listen", ":5432"),
        ("reload-signal", "HUP:db"), ("reload-url", "http://127.0.0.1:1/")]],
    ({"metrics-listen": ":1"}, SERVES, {}),
    ({"metrics-listen": ":9464"}, {}, {"hostNetwork": True, "dnsPolicy": "ClusterFirstWithHostNet"}),
    (SIGNAL, {**SERVES, "reload-url": "http://127.0.0.1:1/"}, {}),
    (SIGNAL, SERVES, {"hostPID": True}),
    (SIGNAL, SERVES, {"shareProcessNamespace": False}),
    (SIGNAL, SERVES, {"securityContext": {}}),
    ({"stage": "/certs"}, {}, {"securityContext": {}}),
])
def test_a_wrong_annotation_is_named_and_changes_nothing(wrong, sound, spec):
    result = inject(statefulset(annotations={**sound, **wrong}, spec=spec),
                    warns=f"tenantguard.dev/{next(iter(wrong))}")
    assert result == inject(statefulset(annotations=sound, spec=spec))


def test_annotated_paths_are_the_applications():
    agent = guards(inject(with_volume({"emptyDir": {}}, {"secret": "/etc/vault"}, mountPath="/etc")))[1]
    assert options(agent) == {"secret": "/guard/volume/v/vault"}
    agent = guards(inject(statefulset(annotations={"writable": "/data/pgdata"})))[1]
    assert options(agent)["writable"] == "/data/pgdata"
    agent = guards(inject(with_volume(CLAIM, {"secret": "/v/certs"})))[1]
    assert options(agent) == {"secret": "/v/certs", "writable": "/v"}
    assert "readOnly" not in mounts(agent)["/v"]


def test_staging_puts_a_memory_volume_in_the_secrets_place():
    spec = inject(statefulset(annotations={"stage": "/certs"}, app={"env": [], "ports": []}))
    staged = mounts(spec["containers"][0])["/certs"]["name"]
    assert {volume["name"]: volume for volume in spec["volumes"]}[staged]["emptyDir"]["medium"] == "Memory"
    for container in guards(spec):
        assert options(container) == {"stage": "/guard/volume/tls:/certs", "writable": "/data"}
        assert mounts(container)["/certs"] == {"name": staged, "mountPath": "/certs"}
        assert mounts(container)["/guard/volume/tls"]["name"] == "tls"


def test_a_pod_that_cannot_find_the_controller_is_not_wired():
    spec = inject(statefulset(spec={"hostNetwork": True}), warns="dnsPolicy")
    assert "/var/run/tenantguard" not in mounts(guards(spec)[1])


def affinity(*terms):
    """Each term is (operator, values), after a label where that is not the architecture."""
    expressions = [dict(zip(["key", "operator", "values"], ("kubernetes.io/arch", *term)[-3:]))
                   for term in terms]
    return {"affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {
        "nodeSelectorTerms": [{"matchExpressions": [expression]} for expression in expressions]}}}}


@pytest.mark.parametrize("architectures, spec, refusal", [
    ([], affinity(("In", ["arm64"])), ""),
    ([], affinity(("In", ["amd64", "s390x"])), "no image for s390x"),
    ([], affinity(("NotIn", ["amd64", "arm64"])), "no image for any kubernetes.io/arch"),
    ([], affinity(("kubernetes.io/os", "In", ["windows"])), "no image for windows"),
    ([], affinity(("kubernetes.io/os", "NotIn", ["windows"])), ""),
    ([], {**affinity(("In", ["amd64", "s390x"])), "nodeSelector": {"kubernetes.io/arch": "amd64"}}, ""),
    (["amd64"], {}, "no image for arm64"),
    (["amd64"], {"nodeSelector": {"beta.kubernetes.io/arch": "amd64"}}, ""),
    (["amd64"], affinity(("NotIn", ["arm64"])), ""),
    (["amd64"], affinity(("In", ["amd64"]), ("zone", "In", ["a"])), "no image for arm64"),
    (["amd64", "arm64", "s390x"], affinity(("In", ["s390x"])), ""),
])
def test_only_pods_that_run_where_the_image_can_are_guarded(architectures, spec, refusal):
    flags = [f"--architecture={name}" for name in architectures]
    assert bool(guards(inject(statefulset(spec=spec), *flags, warns=refusal))) == (not refusal)


def assert_refused_with_little_memory(path):
    process = subprocess.Popen([*binary.COMMAND, "inject", "--image", IMAGE, path],
                               stderr=subprocess.PIPE, env=binary.environment())
    with process.stderr:
        assert b"limit" in process.stderr.read()
    assert os.wait4(process.pid, 0)[2].ru_maxrss < 256 << 10


def test_an_oversized_file_is_refused_without_being_read(tmp_path):
    with open(tmp_path / "huge.yaml", "wb") as file:
        file.truncate(513 << 20)
    assert_refused_with_little_memory(file.name)


def test_pull_secrets_are_added_once():
    spec = inject(statefulset(spec={"imagePullSecrets": [{"name": "a"}]}),
                  "--pull-secret=a", "--pull-secret=b")
    assert spec["imagePullSecrets"] == [{"name": "a"}, {"name": "b"}]
    inject(statefulset(), "--pull-secret=a", warns="service account")


def test_a_minio_tenant_gets_the_image_and_the_wiring_in_the_operators_containers():
    def operators(name, command):
        return {"name": name, "image": "quay.io/minio/operator-sidecar:v7.0.1", "args": [command]}

    workload = statefulset(labels={"v1.min.io/tenant": "t"}, app={"name": "minio"},
                           annotations={"ignore": "VolumeFull", "root": "/x"},
                           spec={"initContainers": [operators("validate-arguments", "validate")]})
    pod_spec(workload)["containers"].append(operators("sidecar", "sidecar"))
    after = containers(inject(workload, warns="tenantguard.dev/root"))

    assert list(after) == ["validate-arguments", "minio", "sidecar"]
    assert after["minio"] == pod_spec(workload)["containers"][0]
    for container in after["validate-arguments"], after["sidecar"]:
        assert container["image"] == IMAGE and options(container) == {"ignore": "VolumeFull"}
        assert set(mounts(container)) == {"/var/run/tenantguard", "/guard/data"}

    old = copy.deepcopy(workload)
    pod_spec(old)["containers"][1]["image"] = "quay.io/minio/operator:v5.0.15"
    assert inject(old, warns="older than v6") == pod_spec(old)


def test_a_dump_of_ten_thousand_pods_passes_unchanged():
    pod = {"kind": "Pod", **statefulset()["spec"]["template"]}
    text = "kind: List\nitems:\n" + yaml.safe_dump([pod]) * 10_000
    assert run(text).stdout == text
