"""The real MinIO Operator, from what MINIO_OPERATOR, MINIO_SIDECAR and MINIO_CHART name."""

import contextlib
import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Any, Iterator, Mapping, Optional, Sequence

from support.cluster import Cluster, Namespace, command, is_ready
from support.minio import TENANTS, Tenant, push_program
from support.wait import wait_until

PEERS = ("MINIO_OPERATOR", "MINIO_SIDECAR", "MINIO_CHART")
NODE_ADDRESS = "10.99.0.1"


def push_peer(cluster: Cluster, name: str, program: str, variable: str) -> None:
    cluster.push_once(name, lambda: push_program(cluster, name,
                                                 {program: Path(os.environ[variable]).read_bytes()}))


def push_stock_sidecar(cluster: Cluster) -> str:
    """Under the name that the operator uses by default."""
    push_peer(cluster, "minio/operator-sidecar:v7.0.1", "minio-operator-sidecar", "MINIO_SIDECAR")
    return "quay.io/minio/operator-sidecar:v7.0.1"


def install_operator_crds(cluster: Cluster) -> None:
    """Outside any release, so that an uninstall takes no other test's Tenants with it."""
    rendered = cluster.helm("template", os.environ["MINIO_CHART"],
                            "--show-only", "templates/minio.min.io_tenants.yaml",
                            "--show-only", "templates/sts.min.io_policybindings.yaml")
    cluster.kubectl("apply", "--server-side", "--force-conflicts", "-f", "-", input=rendered)
    wait_until(lambda: cluster.api.get(f"/apis/{TENANTS}?limit=1"), "the Tenant CRD")


class Operator:
    """A context manager. It watches only the given namespaces, so several can share a cluster."""

    def __init__(self, cluster: Cluster, *watched: Namespace) -> None:
        self.cluster = cluster
        self.namespace = cluster.new_namespace("minio-operator")
        self.stock_sidecar = push_stock_sidecar(cluster)
        self._watched = ",".join(namespace.name for namespace in watched)
        self._folder = tempfile.TemporaryDirectory()
        self.chart = Path(self._folder.name, "operator")

    def __enter__(self) -> "Operator":
        push_peer(self.cluster, "minio/operator:v7.1.1", "minio-operator", "MINIO_OPERATOR")
        install_operator_crds(self.cluster)
        self._copy_chart()
        env = {"OPERATOR_STS_ENABLED": "on", "WATCHED_NAMESPACE": self._watched}
        values = {"operator": {"replicaCount": 1, "resources": None, "affinity": None,
                               "env": [{"name": name, "value": value} for name, value in env.items()]}}
        self.namespace.helm("install", "operator", self.chart, "--values", "-", input=json.dumps(values))
        self.wait_ready()
        return self

    def __exit__(self, *_: object) -> None:
        command("helm", "uninstall", "operator", "--namespace", self.namespace, check=False)
        self._folder.cleanup()

    def _copy_chart(self) -> None:
        """Without the CRDs, and with cluster-wide names of its own."""
        shutil.copytree(os.environ["MINIO_CHART"], self.chart, copy_function=shutil.copyfile)
        for template in (self.chart / "templates").glob("*.yaml"):
            if ".min.io_" in template.name:
                template.unlink()
            elif "clusterrole" in template.name:
                text = template.read_text().replace("minio-operator-role", f"{self.namespace}-role")
                template.write_text(text.replace("minio-operator-binding", f"{self.namespace}-binding"))

    def pod(self) -> Any:
        """Its only pod, ready or not."""
        return wait_until(lambda: [pod for pod in self.namespace.items("pods")
                                   if "deletionTimestamp" not in pod["metadata"]], "the operator's pod")[0]

    def logs(self) -> str:
        return self.namespace.logs(self.pod()["metadata"]["name"])

    def wait_ready(self) -> None:
        wait_until(lambda: is_ready(self.pod()) and self.namespace.get("secrets", "sts-tls"),
                   "the operator and its sts-tls", 300)

    def set_sidecar_image(self, image: str) -> None:
        repository, _, tag = image.rpartition(":")
        self.namespace.helm("upgrade", "operator", self.chart, "--reuse-values",
                            "--set", f"operator.sidecarImage.repository={repository}",
                            "--set", f"operator.sidecarImage.tag={tag}")

    def deploy(self, namespace: Namespace, spec: Optional[Mapping[str, Any]] = None) -> Tenant:
        """Returns when all its pods are Ready."""
        tenant = Tenant(self.cluster, namespace, spec=spec)
        tenant.declare()
        tenant.wait_ready()
        return tenant


def wait_green(tenant: Tenant, timeout: float = 600) -> None:
    def green() -> bool:
        status = tenant.get().get("status", {})
        assert (status.get("currentState"), status.get("healthStatus")) == ("Initialized", "green"), status
        return True

    wait_until(green, "the Tenant to be green", timeout)


def images_of(pods: Sequence[Any], container: str) -> set[str]:
    return {item["image"] for pod in pods
            for item in pod["spec"]["containers"] + pod["spec"]["initContainers"]
            if item["name"] == container}


@contextlib.contextmanager
def registry_for_pods(cluster: Cluster) -> Iterator[str]:
    """Serves the registry's images where the operator itself can pull them, as its in-place update must.

    Gives the address to put in `spec.image`. It has no port, or the operator would miss a change of tag.
    """
    environment = {**os.environ, "REGISTRY_HTTP_ADDR": f"{NODE_ADDRESS}:80"}
    server = subprocess.Popen(["docker-registry", "serve", cluster.node.folder / "registry.yaml"],
                              env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    try:
        wait_until(lambda: command("crane", "catalog", NODE_ADDRESS), "the second registry")
        yield NODE_ADDRESS
    finally:
        server.kill()
        server.wait()


def wait_rolled_out(tenant: Tenant, sidecar_image: str, timeout: float = 1200) -> None:
    def done() -> bool:
        pods = [tenant.namespace.get("pods", name) for name in tenant.pod_names]
        return all(map(is_ready, pods)) and images_of(pods, "sidecar") == {sidecar_image}

    wait_until(done, f"every pod to run {sidecar_image}", timeout)
