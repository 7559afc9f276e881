"""Tenants of real MinIO, shaped as the MinIO Operator shapes them but running without it."""

import calendar
import functools
import hashlib
import io
import re
import shutil
import tarfile
import tempfile
import time
from pathlib import Path
from typing import Any, Mapping, Optional

from support import pki
from support.cluster import ARCH, Cluster, Namespace, command, write_to_registry
from support.s3 import S3
from support.wait import wait_until

TENANTS = "minio.min.io/v2/tenants"
RELEASE_FORMAT = "RELEASE.%Y-%m-%dT%H-%M-%SZ"
USER, PASSWORD = "tenant-root", "h4Kq9-vXw27-pLm3z"
CONFIG = f'export MINIO_ROOT_USER="{USER}"\nexport MINIO_ROOT_PASSWORD="{PASSWORD}"\n'

# What docs/minio.md has users add to a Tenant.
WIRING = {
    "additionalVolumes": [
        {"name": "tenantguard", "projected": {"sources": [
            {"serviceAccountToken": {"audience": "tenantguard", "path": "token"}},
            {"configMap": {"name": "tenantguard", "optional": True}}]}},
        {"name": "data0", "emptyDir": {}},
    ],
    "additionalVolumeMounts": [
        {"name": "tenantguard", "mountPath": "/var/run/tenantguard", "readOnly": True},
        {"name": "data0", "mountPath": "/guard/data0"},
    ],
}


def install_tenant_crd(cluster: Cluster) -> None:
    """A definition that accepts anything, unless the cluster has one already."""
    status, text = cluster.api.request("POST", "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", {
        "metadata": {"name": "tenants.minio.min.io"},
        "spec": {"group": "minio.min.io", "scope": "Namespaced",
                 "names": {"kind": "Tenant", "plural": "tenants"},
                 "versions": [{"name": "v2", "served": True, "storage": True, "subresources": {"status": {}},
                               "schema": {"openAPIV3Schema": {
                                   "type": "object", "x-kubernetes-preserve-unknown-fields": True}}}]}})
    assert status in (201, 409), text
    wait_until(lambda: cluster.api.get(f"/apis/{TENANTS}?limit=1"), "the Tenant CRD")


def push_program(cluster: Cluster, name: str, files: Mapping[str, bytes], release: str = "") -> None:
    """Pushes files of /usr/bin on top of busybox. The first is the entrypoint."""
    with tempfile.NamedTemporaryFile(suffix=".tar.gz") as layer:
        # Stored, not deflated: these programs are large, and the registry is local.
        with tarfile.open(layer.name, "w:gz", compresslevel=0) as archive:
            for file, content in files.items():
                member = tarfile.TarInfo(f"usr/bin/{file}")
                member.size, member.mode = len(content), 0o755
                # A server that was built without a version takes it from this date.
                member.mtime = calendar.timegm(time.strptime(release, RELEASE_FORMAT)) if release else 0
                archive.addfile(member, io.BytesIO(content))
        write_to_registry("mutate", f"{cluster.registry}/library/busybox:1", "--append", layer.name,
                          "--set-platform", f"linux/{ARCH}", "--entrypoint", f"/usr/bin/{next(iter(files))}",
                          *([f"--label=release={release}"] if release else []),
                          "-t", f"{cluster.registry}/{name}")


@functools.cache
def minio_release() -> str:
    """The installed server's release tag."""
    return command("minio", "--version").stdout.split()[2]


def push_minio(cluster: Cluster, release: str = "") -> str:
    """The installed server, with what the operator's in-place update looks for.

    Under another release's tag it gets another checksum too, so nodes refuse to mix as real releases do.
    """
    def files() -> dict[str, bytes]:
        program = Path(shutil.which("minio") or "minio").read_bytes()
        if release != minio_release():
            program += release.encode()
        checksum = f"{hashlib.sha256(program).hexdigest()} minio.{release}\n".encode()
        return {"minio": program, "minio.sha256sum": checksum, "minio.minisig": b"unsigned\n"}

    release = release or minio_release()
    name = f"minio/minio:{release}"
    return cluster.push_once(name, lambda: push_program(cluster, name, files(), release))


def pool(name: str = "pool-0", servers: int = 4, volumes: int = 1) -> dict[str, Any]:
    claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    return {"name": name, "servers": servers, "volumesPerServer": volumes,
            "volumeClaimTemplate": {"metadata": {"name": "data"}, "spec": claim}}


def tenant_object(namespace: str, spec: Optional[Mapping[str, Any]] = None, name: str = "t") -> Any:
    return {"apiVersion": "minio.min.io/v2", "kind": "Tenant",
            "metadata": {"name": name, "namespace": namespace},
            "spec": {"configuration": {"name": f"{name}-env"}, "pools": [pool()], **(spec or {})}}


def autocert_names(namespace: str) -> list[str]:
    """The names that the operator asks for, braces included."""
    suffix = f"{namespace}.svc.cluster.local"
    return [f"t-pool-0-{{0...3}}.t-hl.{suffix}", f"minio.{suffix}", f"minio.{namespace}",
            f"minio.{namespace}.svc", f"*.t-hl.{suffix}", f"*.{suffix}"]


def autocert_files(namespace: str, issuer: Optional[pki.Identity] = None) -> dict[str, bytes]:
    leaf = pki.leaf(issuer, f"system:node:*.t-hl.{namespace}.svc", sans=autocert_names(namespace),
                    usages=["server"])
    return {"public.crt": leaf.cert_pem, "private.key": leaf.key_pem}


def tenant_account() -> list[dict[str, Any]]:
    """The account `t-sa`, with exactly the rights that the operator gives it."""
    rbac = "rbac.authorization.k8s.io"
    return [
        {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "t-sa"}},
        {"apiVersion": f"{rbac}/v1", "kind": "Role", "metadata": {"name": "t-role"}, "rules": [
            {"apiGroups": [""], "resources": ["secrets"], "verbs": ["get", "list", "watch"]},
            {"apiGroups": [""], "resources": ["services"], "verbs": ["create", "delete", "get"]},
            {"apiGroups": ["minio.min.io"], "resources": ["tenants"], "verbs": ["get", "list", "watch"]}]},
        {"apiVersion": f"{rbac}/v1", "kind": "RoleBinding", "metadata": {"name": "t-binding"},
         "roleRef": {"apiGroup": rbac, "kind": "Role", "name": "t-role"},
         "subjects": [{"kind": "ServiceAccount", "name": "t-sa"}]},
    ]


def account_files(namespace: Namespace) -> dict[str, Any]:
    """What the kubelet mounts for `t-sa`."""
    token = namespace.api.call("POST", f"/api/v1/namespaces/{namespace}/serviceaccounts/t-sa/token", {})
    return {"token": token["status"]["token"], "ca.crt": namespace.api.ca_pem, "namespace": namespace.name}


def logged_codes(log: str) -> list[str]:
    """The codes of the findings that a log has announced, in order."""
    return re.findall(r"^tenantguard \w+: (?:error|warning|info): ((?:[A-Z][a-z]+){2,}) ", log, re.M)


class Tenant:
    """Tenant `t` with TLS: one pool `pool-0` of four servers, unless `spec` says otherwise."""

    def __init__(self, cluster: Cluster, namespace: Namespace, sidecar_image: str = "",
                 spec: Optional[Mapping[str, Any]] = None) -> None:
        self.cluster, self.namespace, self.sidecar_image = cluster, namespace, sidecar_image
        self.spec = {"image": push_minio(cluster), **(spec or {})}

    def create(self, env: Optional[Mapping[str, str]] = None) -> "Tenant":
        """Also makes what the operator would. `env` goes to the init container and the sidecar."""
        install_tenant_crd(self.cluster)
        self.namespace.secret("t-tls", autocert_files(self.namespace.name))
        created = self.declare()
        owner = {"apiVersion": "minio.min.io/v2", "kind": "Tenant", "name": "t", "controller": True,
                 "uid": created["metadata"]["uid"], "blockOwnerDeletion": True}
        objects = [*tenant_account(), _service("minio", 443),
                   _service("t-hl", 9000, clusterIP="None", publishNotReadyAddresses=True),
                   *(_stateful_set(created["spec"], item, self.sidecar_image, env or {})
                     for item in created["spec"]["pools"])]
        for item in objects:
            item["metadata"]["ownerReferences"] = [owner]
        self.namespace.apply(*objects)
        return self

    def declare(self) -> Any:
        """Only the Tenant and its configuration Secret, for a real operator to act on."""
        self.namespace.secret("t-env", {"config.env": CONFIG})
        return self.namespace.create(TENANTS, tenant_object(self.namespace.name, self.spec))

    def get(self) -> Any:
        return self.namespace.get(TENANTS, "t")

    def patch(self, **spec: Any) -> None:
        self.namespace.patch(TENANTS, "t", {"spec": spec})

    @property
    def pod_names(self) -> list[str]:
        return [f"t-{item['name']}-{ordinal}" for item in self.get()["spec"]["pools"]
                for ordinal in range(item["servers"])]

    def wait_ready(self, timeout: float = 400) -> list[Any]:
        return self.namespace.wait_ready(*self.pod_names, timeout=timeout)

    def s3(self, password: str = PASSWORD, timeout: float = 30) -> S3:
        """Through the `minio` Service."""
        service = wait_until(lambda: self.namespace.get("services", "minio"), "the minio Service")
        return S3(service["spec"]["clusterIP"], USER, password, timeout)

    def store(self, path: str, content: bytes) -> None:
        """Makes the bucket of /BUCKET/KEY too. Waits, since pods are Ready before they have a quorum."""
        s3 = self.s3()
        wait_until(lambda: s3.put(path.rpartition("/")[0]) and s3.put(path, content), f"{path} stored", 300)

    def load(self, path: str, password: str = PASSWORD) -> bytes:
        s3 = self.s3(password)
        return wait_until(lambda: s3.get(path), f"{path} to be readable", 300)

    def config_file(self, pod: str) -> str:
        return self.namespace.kubectl("exec", pod, "-c", "minio", "--", "cat", "/tmp/minio/config.env")


def _service(name: str, port: int, **spec: Any) -> dict[str, Any]:
    return {"apiVersion": "v1", "kind": "Service", "metadata": {"name": name},
            "spec": {"selector": {"v1.min.io/tenant": "t"}, **spec,
                     "ports": [{"name": "https-minio", "port": port, "targetPort": 9000}]}}


def _pod_spec(spec: Mapping[str, Any], data: Mapping[str, str], image: str,
              env: Mapping[str, str]) -> dict[str, Any]:
    user = {"runAsUser": 1000, "runAsGroup": 1000, "runAsNonRoot": True}

    def container(name: str, image: str, args: str, variables: Mapping[str, str],
                  mounts: Mapping[str, str]) -> dict[str, Any]:
        own = [{"name": volume, "mountPath": path}
               for volume, path in {"cfg-vol": "/tmp/minio/", **mounts}.items()]
        return {"name": name, "image": image, "args": args.split(), "securityContext": user,
                "env": [{"name": key, "value": value} for key, value in variables.items()],
                "volumeMounts": own + spec.get("additionalVolumeMounts", [])}

    ours = ({"CLUSTER_DOMAIN": "cluster.local", **env}, {"configuration": "/tmp/minio-config"})
    items = [{"key": path.removeprefix("CAs/"), "path": path}
             for path in ("public.crt", "private.key", "CAs/public.crt")]
    return {
        "serviceAccountName": "t-sa",
        "securityContext": {**user, "fsGroup": 1000, "fsGroupChangePolicy": "OnRootMismatch"},
        "initContainers": [container("validate-arguments", image, "validate --tenant t", *ours)],
        "containers": [
            container("minio", spec["image"], "server --certs-dir /tmp/certs --console-address :9443",
                      {"MINIO_CONFIG_ENV_FILE": "/tmp/minio/config.env"}, {**data, "t-tls": "/tmp/certs"}),
            {**container("sidecar", image, "sidecar --tenant t --config-name t-env", *ours),
             "readinessProbe": {"httpGet": {"path": "/ready", "port": 4444}, "initialDelaySeconds": 5,
                                "periodSeconds": 1, "failureThreshold": 1}},
        ],
        "volumes": [
            {"name": "cfg-vol", "emptyDir": {}},
            {"name": "t-tls", "projected": {"sources": [{"secret": {"name": "t-tls", "items": items}}]}},
            {"name": "configuration", "projected": {"sources": [{"secret": {"name": "t-env"}}]}},
            *spec.get("additionalVolumes", []),
        ],
    }


def _stateful_set(spec: Mapping[str, Any], item: Mapping[str, Any], image: str,
                  env: Mapping[str, str]) -> dict[str, Any]:
    labels = {"v1.min.io/tenant": "t", "v1.min.io/pool": item["name"]}
    pod_labels = {**labels, "v1.min.io/console": "t-console"}
    count = item["volumesPerServer"]
    data = {f"data{index}": f"/export{index if count > 1 else ''}" for index in range(count)}
    return {
        "apiVersion": "apps/v1", "kind": "StatefulSet",
        "metadata": {"name": f"t-{item['name']}", "labels": labels},
        "spec": {
            "replicas": item["servers"], "serviceName": "t-hl", "podManagementPolicy": "Parallel",
            "selector": {"matchLabels": pod_labels},
            "template": {"metadata": {"labels": pod_labels, "annotations": {"min.io/revision": "0"}},
                         "spec": _pod_spec(spec, data, image, env)},
            "volumeClaimTemplates": [{**item["volumeClaimTemplate"], "metadata": {"name": name}}
                                     for name in data],
        },
    }
