"""What injection tells the guard with no annotation: the profile, the ports, and how each Secret is used."""

import json
import re

import pytest

from support import ROOT, binary
from support.injection import (added_secrets, guards, inject, key_ref, mounts, options, pod_spec,
                               run_inject, statefulset, with_volume)

SECRET = {"secret": {"secretName": "s"}}
FOLDER_OPTIONS = {"secret", "env-secret", "init-secret", "copied-secret", "ca-bundle", "config-map",
                  "late-secret"}
VAULT = {"vault.hashicorp.com/agent-inject": "true"}


def told(workload, *flags, **expectations):
    return options(guards(inject(workload, *flags, **expectations))[-1])


def folders(workload, *flags):
    return {name: value for name, value in told(workload, *flags).items() if name in FOLDER_OPTIONS}


def mount(name, path=None, **fields):
    return {"name": name, "mountPath": path or f"/{name}", **fields}


@pytest.mark.parametrize("container, profile", [
    ({"image": "mirror.example/bitnami/mariadb-galera:11"}, "mysql"),
    ({"image": "goharbor/valkey-photon:v2"}, "redis"),
    ({"image": "grafana/loki:3"}, "go"),
    ({"image": "redis:7", "name": "sentinel-redis-cluster"}, "redis"),
    ({"image": "redis:7", "name": "sentinel"}, None),
    ({"image": "redis:7", "args": ["/conf/s.conf", "--sentinel"]}, None),
    ({"image": "hashicorp/vault:1.20", "name": "vault-agent"}, None),
    ({"image": "etcd:3", "command": ["/usr/bin/etcd", "grpc-proxy"]}, None),
    ({"image": "postgres:17", "command": ["/bin/sh", "-c", "pg_dumpall --file=/backup/all.sql"]}, None),
    *[({"image": image}, None) for image in ("redis-exporter", "redis-sentinel", "minio/operator", "pgpool")],
])
def test_a_server_gets_its_profile_and_its_helpers_none(container, profile):
    assert told(statefulset(app=container)).get("profile") == profile


def test_the_manual_lists_every_profile_with_images_that_get_it():
    table = (ROOT / "docs/profiles.md").read_text().partition("## Images")[2].partition("##")[0]
    rows = [re.findall("`(.+?)`", line) for line in table.splitlines() if line.startswith("| `")]
    listed = {image: profile for profile, *images in rows for image in images}
    sets = run_inject(json.dumps([statefulset(app={"image": f"some/{image}:1"}) for image in listed])).json
    assert [options(guards(pod_spec(item))[1]).get("profile") for item in sets] == list(listed.values())

    known = re.search("the profiles are (.+)", binary.run("check", "--profile=none").stderr)[1]
    assert set(known.split(", ")) == {"generic", *listed.values()}


def test_declared_tcp_ports_are_passed_on_and_those_known_for_tls_apart():
    ports = [{"containerPort": 1, "name": "amqp-tls"}, {"containerPort": 2, "name": "https"},
             {"containerPort": 3, "name": "ssl"}, {"containerPort": 4, "name": "api"}, {"containerPort": 5},
             {"containerPort": 6, "name": "web", "protocol": "TCP"}, {"containerPort": 7, "name": "quiet"},
             {"containerPort": 8}, {"containerPort": 9, "name": "dtls", "protocol": "UDP"}]
    probes = {f"{kind}Probe": {"httpGet": {"scheme": "HTTPS", "port": port}}
              for kind, port in [("readiness", "api"), ("liveness", 5), ("startup", 99)]}
    found = told(statefulset(app={"ports": ports, **probes}, annotations={"exclude": "quiet,8"}))
    assert (found["tls-ports"], found["other-ports"]) == ("1,2,3,4,5", "6")


@pytest.mark.parametrize("proxy", ["istio-proxy", "linkerd-proxy"])
def test_a_mesh_that_names_the_first_container_does_not_hide_the_database(proxy):
    workload = statefulset(app={"image": "postgres:17"})
    alone = told(workload)
    template = workload["spec"]["template"]
    template["metadata"]["annotations"] = {"kubectl.kubernetes.io/default-container": "stats"}
    template["spec"]["containers"].insert(0, {"name": "stats", "image": "postgres-exporter:1"})
    template["spec"]["containers"].append({"name": proxy, "image": "proxy", "ports": [{"containerPort": 90}]})
    assert told(workload) == alone and alone["profile"] == "postgres"


def test_the_ports_and_secrets_of_a_sidecar_with_another_user_are_passed_on():
    workload = statefulset(app={"env": [], "volumeMounts": []}, spec={"volumes": [{"name": "tls", **SECRET}]})
    workload["spec"]["template"]["spec"]["containers"].append({
        "name": "front", "image": "envoy:1", "securityContext": {"runAsUser": 101},
        "ports": [{"containerPort": 8443, "name": "https"}], "volumeMounts": [mount("tls")]})
    assert (told(workload)["tls-ports"], folders(workload)) == ("8443", {"init-secret": "/tls"})


def deployment(volume, annotations=None, **container):
    spec = {"containers": [{"name": "web", "image": "web:1", "volumeMounts": [mount(volume["name"], "/v")],
                            **container}], "volumes": [volume]}
    return {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web"},
            "spec": {"template": {"metadata": {"annotations": annotations or {}}, "spec": spec}}}


@pytest.mark.parametrize("volume, annotations, expected", [
    ({"name": "v", "csi": {"driver": "secrets-store.csi.k8s.io"}}, {}, {"secret": "/v"}),
    ({"name": "v", "projected": {"sources": [{"podCertificate": {"keyPath": "k"}}]}}, {}, {"secret": "/v"}),
    ({"name": "vault-secrets", "emptyDir": {"medium": "Memory"}}, VAULT, {"secret": "/v"}),
    ({"name": "v", "emptyDir": {}}, VAULT, {"late-secret": "/vault/secrets"}),
], ids=["csi", "podCertificate", "after Vault's injector", "before Vault's injector"])
def test_secrets_with_no_secret_object_bring_the_guard(volume, annotations, expected):
    assert folders(deployment(volume, annotations), "--kinds=all") == expected


def test_config_maps_are_followed_only_when_the_pod_asks():
    volume = {"name": "v", "configMap": {"name": "files"}}
    env = [{"name": "L", "valueFrom": {"configMapKeyRef": {"name": "settings", "key": "level"}}},
           key_ref("s", "password")]
    secret = {"env-secret": "/guard/secret/s"}
    assert folders(deployment(volume, env=env), "--kinds=all") == {**secret, "ca-bundle": "/v"}

    asking = deployment(volume, {"tenantguard.dev/config-maps": "true"}, env=env)
    assert folders(asking, "--kinds=all") == {**secret, "config-map": "/v,/guard/configmap/settings"}
    assert {"name": "settings", "optional": True, "items": [{"key": "level", "path": "level"}]} in [
        added.get("configMap") for added in inject(asking, "--kinds=all")["volumes"]]


def test_what_an_init_container_hands_on_through_a_file_key_ref_is_a_copy():
    from_file = {"name": "P", "valueFrom": {"fileKeyRef": {"volumeName": "env", "path": "all", "key": "P"}}}
    prepare = {"name": "prepare", "image": "busybox", "volumeMounts": [mount("raw"), mount("env")]}
    assert folders(statefulset(
        app={"env": [from_file], "volumeMounts": []},
        spec={"initContainers": [prepare],
              "volumes": [{"name": "raw", **SECRET}, {"name": "env", "emptyDir": {}}]})) == {
        "copied-secret": "/raw"}


@pytest.mark.parametrize("init, expected", [
    ({"volumeMounts": [mount("raw"), mount("shared", subPath="certs")]}, {"copied-secret": "/raw"}),
    ({"volumeMounts": [mount("raw"), mount("shared")]}, {"copied-secret": "/raw"}),
    ({"volumeMounts": [mount("raw", subPath="tls.key"), mount("shared")]},
     {"copied-secret": "/guard/copied/s"}),
    ({"volumeMounts": [mount("raw")]}, {"init-secret": "/raw"}),
    ({"volumeMounts": [mount("raw"), mount("shared", readOnly=True)]}, {"init-secret": "/raw"}),
    ({"volumeMounts": [mount("raw"), mount("shared", subPath="logs")]}, {"init-secret": "/raw"}),
    ({"volumeMounts": [mount("shared")], "env": [key_ref("s", "password")]},
     {"copied-secret": "/guard/copied/s"}),
    ({"envFrom": [{"secretRef": {"name": "s"}}]}, {"init-secret": "/guard/init/s"}),
    ({"volumeMounts": [mount("raw"), mount("shared")], "restartPolicy": "Always"}, {"secret": "/raw"}),
])
def test_an_init_containers_secret_is_a_copy_only_if_it_writes_a_shared_volume(init, expected):
    assert folders(statefulset(
        app={"env": [], "volumeMounts": [mount("shared", subPath="certs")]},
        spec={"initContainers": [{"name": "prepare", "image": "busybox", **init}],
              "volumes": [{"name": "raw", **SECRET}, {"name": "shared", "emptyDir": {}}]})) == expected


def test_a_key_that_the_application_takes_too_is_not_left_to_an_init_containers_folder():
    migration = {"name": "migrate", "image": "busybox",
                 "env": [key_ref("db-auth", "admin"), key_ref("db-auth", "password")]}
    spec = inject(statefulset(spec={"initContainers": [migration]}))
    assert options(guards(spec)[1])["variable"] == (
        "PASSWORD=/guard/secret/db-auth/password,ADMIN=/guard/init/db-auth/admin")
    keys = [[item["key"] for item in source["items"]] for source in added_secrets(spec)]
    assert keys == [["password"], ["admin"]]
    assert all(source["optional"] for source in added_secrets(spec))


RENAMED = {"secret": {"secretName": "s", "items": [{"key": "password", "path": "db/pw"}]}}


@pytest.mark.parametrize("volume, how, path, expected", [
    (SECRET, {}, "/v/password", "/v/password"),
    (SECRET, {"mountPath": "/etc"}, "/etc/password", "/guard/volume/v/password"),
    (SECRET, {"subPath": "password"}, "/v", "/guard/secret/s/password"),
    (RENAMED, {"subPath": "db"}, "/v/pw", "/guard/secret/s/password"),
    (SECRET, {}, "/v/", None),
    (SECRET, {}, "/elsewhere/password", None),
    ({"emptyDir": {}}, {}, "/v/password", None),
])
def test_a_password_file_is_named_by_our_path(volume, how, path, expected):
    workload = with_volume(volume, **how)
    pod_spec(workload)["containers"][0]["env"] = [{"name": "PW_FILE", "value": path}]
    assert told(workload).get("file-variable") == (expected and f"PW_FILE={expected}")


def projected(**source):
    return {"projected": {"sources": [source]}}


@pytest.mark.parametrize("volume, how, expected", [
    ({"configMap": {"name": "c"}}, {}, {"ca-bundle": "/v"}),
    ({"configMap": {"name": "c"}}, {"subPath": "ca.crt"}, {"ca-bundle": "/guard/volume/v"}),
    (projected(clusterTrustBundle={"name": "roots", "path": "ca.pem"}), {}, {"ca-bundle": "/v"}),
    (projected(podCertificate={"signerName": "a/b", "credentialBundlePath": "id.pem"}), {}, {"secret": "/v"}),
    (projected(configMap={"name": "kube-root-ca.crt"}),
     {"mountPath": "/var/run/secrets/kubernetes.io/serviceaccount"}, {}),
])
def test_cas_and_keys_that_come_without_a_secret_are_guarded(volume, how, expected):
    assert folders(with_volume(volume, **how)) == expected


def test_mount_propagation_is_kept():
    agent = guards(inject(with_volume(SECRET, mountPropagation="HostToContainer")))[1]
    assert mounts(agent)["/v"]["mountPropagation"] == "HostToContainer"


@pytest.mark.parametrize("image, env, expected", [
    ("postgres:16-alpine", [], "/var/lib/postgresql/data"),
    ("postgres:18", [], None),
    ("bitnami/postgresql:16", [{"name": "PGDATA", "value": "/var/lib/postgresql/pg"}],
     "/var/lib/postgresql/pg"),
    ("postgres:16", [{"name": "PGDATA", "value": "/var/lib/postgresql/$(POD)"}], None),
    ("postgres:16", [key_ref("s", "pgdata")], None),
    ("mysql:8", [{"name": "PGDATA", "value": "/var/lib/postgresql/pg"}], None),
])
def test_postgresqls_data_folder_is_passed_only_where_it_is_known(image, env, expected):
    found = told(statefulset(app={"image": image, "env": env, "command": [],
                                  "volumeMounts": [mount("data", "/var/lib/postgresql")]}))
    assert found.get("data-dir") == expected and "app-image" not in found


AUTO = "--default-annotation=tenantguard.dev/reload=auto"


@pytest.mark.parametrize("image, spec, shared, warning", [
    ("nats:2", {}, True, ""),
    ("redis:7", {}, False, ""),
    ("nats:2", {"securityContext": {}}, False, "runAsUser"),
    ("nats:2", {"hostPID": True}, False, "hostPID"),
    ("nats:2", {"shareProcessNamespace": False}, False, "shareProcessNamespace"),
])
def test_auto_reload_shares_processes_only_where_a_signal_can_work(image, spec, shared, warning):
    asked = inject(statefulset(app={"image": image}, spec=spec, annotations={"reload": "auto"}),
                   warns=warning)
    assert asked.get("shareProcessNamespace", False) == shared
    assert options(guards(asked)[1]).get("reload") == ("auto" if shared else None)
    assert inject(statefulset(app={"image": image}, spec=spec), AUTO) == asked


def test_a_pods_own_annotation_outranks_the_default():
    workload = statefulset(app={"image": "nats:2"},
                           annotations={"reload": "off", "window": "Sat,Sun 02:00-05:00"})
    spec = inject(workload, AUTO, "--default-annotation=tenantguard.dev/ignore=VolumeFull,CertExpiring")
    assert "shareProcessNamespace" not in spec
    assert options(guards(spec)[1])["ignore"] == "VolumeFull,CertExpiring"


@pytest.mark.parametrize("pair, words", [
    ("reload=auto", "tenantguard.dev/NAME=VALUE"), ("tenantguard.dev/reload", "NAME=VALUE"),
    ("tenantguard.dev/reload=yes", "not one of"), ("tenantguard.dev/a b=1", "such an option"),
    ("tenantguard.dev/heal=true", "put it on the Namespace")])
def test_a_wrong_default_is_refused_at_the_start(pair, words):
    done = run_inject(json.dumps(statefulset()), f"--default-annotation={pair}")
    assert (done.returncode, done.stdout) == (2, "") and words in done.stderr
