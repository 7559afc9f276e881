"""The test cluster and its namespaces."""

import base64
import contextlib
import fcntl
import json
import os
import platform
import secrets
import subprocess
import tarfile
import tempfile
from pathlib import Path
from typing import Any, Callable, Iterator, Mapping, Optional, Union
from unittest import mock
from urllib.parse import quote

from support import ROOT, binary
from support.api import Api, resource_path
from support.node import Node, add_tools_to_path
from support.volume import Files, as_bytes
from support.wait import wait_until

Manifest = Union[str, Mapping[str, Any]]  # YAML text, or one object
ARCH = {"x86_64": "amd64", "aarch64": "arm64"}[platform.machine()]
RECYCLED_AT_ONCE = 8


class Unavailable(Exception):
    """Says why this machine cannot give what was asked for. A test that meets it is skipped."""


def command(*args: object, input: str = "", check: bool = True) -> subprocess.CompletedProcess:
    done = subprocess.run(list(map(str, args)), input=input, capture_output=True, text=True, timeout=600)
    assert not check or done.returncode == 0, f"{' '.join(done.args)} failed:\n{done.stdout}{done.stderr}"
    return done


def write_to_registry(*crane_args: object) -> None:
    """One writer at a time: the registry refuses a manifest while someone else pushes one of its layers."""
    with open(os.environ["KUBECONFIG"]) as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        command("crane", *crane_args)


def is_ready(pod: Optional[Mapping[str, Any]]) -> bool:
    if not pod or "deletionTimestamp" in pod["metadata"]:
        return False
    return any(c["type"] == "Ready" and c["status"] == "True" for c in pod["status"].get("conditions", []))


class Scope:
    """Objects of one namespace, or of the whole cluster."""

    def __init__(self, api: Api, name: str = "") -> None:
        self.api = api
        self.name = name

    def kubectl(self, *args: object, input: str = "") -> str:
        return self.try_kubectl(*args, input=input, check=True).stdout

    def try_kubectl(self, *args: object, input: str = "", check: bool = False) -> subprocess.CompletedProcess:
        return command("kubectl", *self._flags(), *args, input=input, check=check)

    def helm(self, *args: object, input: str = "") -> str:
        return command("helm", *self._flags(), *args, input=input).stdout

    def apply(self, *manifests: Manifest) -> None:
        documents = (item if isinstance(item, str) else json.dumps(item) for item in manifests)
        self.kubectl("apply", "-f", "-", input="".join(f"---\n{document}\n" for document in documents))

    def create(self, resource: str, content: Mapping[str, Any]) -> Any:
        return self.api.call("POST", resource_path(resource, self.name), content)

    def get(self, resource: str, name: str) -> Optional[Any]:
        return self.api.get(resource_path(resource, self.name, name))

    def items(self, resource: str, selector: str = "") -> list[Any]:
        found = self.api.get(f"{resource_path(resource, self.name)}?labelSelector={quote(selector)}")
        return found["items"] if found else []

    def patch(self, resource: str, name: str, patch: Any, kind: str = "merge") -> Any:
        """The kind is merge, json or strategic-merge."""
        path = resource_path(resource, self.name, name)
        return self.api.call("PATCH", path, patch, f"application/{kind}-patch+json")

    def delete(self, resource: str, name: str) -> None:
        """Does not wait for the object to go."""
        self.api.call("DELETE", resource_path(resource, self.name, name))

    def _flags(self) -> list[str]:
        return ["--namespace", self.name] if self.name else []


class Namespace(Scope):
    def __str__(self) -> str:
        return self.name

    def secret(self, name: str, files: Files) -> None:
        """Creates the Secret, or replaces its data."""
        data = {key: base64.b64encode(as_bytes(value)).decode() for key, value in files.items()}
        if self.get("secrets", name):
            self.patch("secrets", name, [{"op": "add", "path": "/data", "value": data}], "json")
        else:
            self.create("secrets", {"metadata": {"name": name}, "data": data})

    def logs(self, pod: str, container: str = "", previous: bool = False) -> str:
        query = f"container={container}&previous={str(previous).lower()}"
        status, text = self.api.request("GET", f"{resource_path('pods', self.name, pod)}/log?{query}")
        return text if status == 200 else ""

    def events(self, reason: str = "") -> list[Any]:
        return [event for event in self.items("events") if reason in ("", event.get("reason"))]

    def wait_ready(self, *pods: str, timeout: float = 240) -> list[Any]:
        def all_ready() -> list[Any]:
            found = [self.get("pods", name) for name in pods]
            return found if all(map(is_ready, found)) else []

        return wait_until(all_ready, f"{pods} to be ready in {self}", timeout)

    def wait_for_codes(self, report: str, *expected: str, timeout: float = 240) -> Any:
        """Waits until the GuardReport exists with exactly this set of codes, and returns it."""
        def matching() -> Any:
            found = self.get("guardreports", report)
            assert found and set(binary.codes(found)) == set(expected), found and found.get("findings")
            return found

        return wait_until(matching, f"the codes {expected} in {self}/{report}", timeout)

    def describe(self) -> str:
        """What someone debugging a failure looks at first."""
        parts = [self.try_kubectl("get", "statefulsets,deployments,pods", "-o", "wide").stdout]
        parts += [f"guardreport {report['metadata']['name']} {member}: {json.dumps(report[member])}"
                  for report in self.items("guardreports")
                  for member in ("findings", "unchecked", "heals") if report.get(member)]
        events = sorted(self.events(), key=lambda event: int(event["metadata"]["resourceVersion"]))
        parts += [f"event {event['involvedObject'].get('name')} {event.get('reason')}: {event.get('message')}"
                  for event in events if event.get("reason") not in ("Pulled", "Created", "Scheduled")][-25:]
        for pod in self.items("pods")[:8]:
            for container in pod["spec"].get("initContainers", []) + pod["spec"]["containers"]:
                lines = self.logs(pod["metadata"]["name"], container["name"]).splitlines()[-25:]
                parts += [f"log {pod['metadata']['name']}/{container['name']}: {line}" for line in lines]
        return "\n".join(parts)


class Cluster(Scope):
    def __init__(self, node: Optional[Node], registry: str) -> None:
        super().__init__(Api())
        self._node = node
        self.registry = registry
        self.namespaces: list[Namespace] = []
        self.env = {name: os.environ[name] for name in ("KUBECONFIG", "PATH", "HOME") if name in os.environ}

    @property
    def node(self) -> Node:
        if not self._node:
            raise Unavailable("it needs the suite's own cluster, not TEST_KUBECONFIG")
        return self._node

    def new_namespace(self, prefix: str = "test", labels: Optional[Mapping[str, str]] = None) -> Namespace:
        if self._node and [pv["status"]["phase"] for pv in self.items("persistentvolumes")].count(
                "Released") >= RECYCLED_AT_ONCE:
            self._node.script("recycle")
        namespace = Namespace(self.api, f"{prefix}-{secrets.token_hex(3)}")
        self.create("namespaces", {"metadata": {"name": namespace.name, "labels": labels}})
        self.namespaces.append(namespace)
        wait_until(lambda: namespace.get("serviceaccounts", "default"), "the default service account")
        return namespace

    def remove_namespace(self, namespace: Namespace) -> None:
        """Returns at once."""
        self.api.request("DELETE", resource_path("namespaces", name=namespace.name))
        self.empty_namespace(namespace)

    def empty_namespace(self, namespace: Namespace) -> None:
        """Deletes only what runs or holds a volume, for a tenth of the requests that removing it takes.

        Pods get one second, as a sleeping shell would sit out its whole grace period.
        """
        self.namespaces.remove(namespace)
        for resource in ("deployments", "replicasets", "statefulsets", "daemonsets", "jobs", "pods",
                         "persistentvolumeclaims"):
            self.api.request("DELETE", resource_path(resource, namespace.name),
                             {"gracePeriodSeconds": 1, "propagationPolicy": "Background"})

    @contextlib.contextmanager
    def cut_off(self, namespace: Namespace, dns: bool = False) -> Iterator[None]:
        """Silently drops the connections that its pods open, from their very start. Probes still arrive."""
        self.node.script("cut", namespace.name, "all" if dns else "tcp")
        try:
            yield
        finally:
            self.node.script("join", namespace.name)

    def push_once(self, name: str, push: Callable[[], object]) -> str:
        """Calls `push` unless the registry has image NAME:TAG, or another file is pushing it."""
        reference = f"{self.registry}/{name}"
        with open(Path(tempfile.gettempdir(), f"tenantguard-{quote(name, safe='')}.lock"), "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if command("crane", "digest", reference, check=False).returncode:
                push()
        return reference

    def push_folder(self, name: str, folder: Path, entrypoint: str = "", base: str = "") -> str:
        """Pushes a folder as a layer of image NAME:TAG, on top of `base` if given. Returns the full name."""
        def as_root(member: tarfile.TarInfo) -> tarfile.TarInfo:
            member.uid = member.gid = 0
            return member

        reference = f"{self.registry}/{name}"
        unfinished = f"{reference}-{secrets.token_hex(4)}"  # so that no pod pulls it without its settings
        with tempfile.NamedTemporaryFile(suffix=".tar.gz") as layer:
            # Stored, or crane would deflate it twice while it holds the registry.
            with tarfile.open(layer.name, "w:gz", compresslevel=0) as archive:
                for path in sorted(folder.iterdir()):
                    archive.add(path, path.name, filter=as_root)
            origin = ["--base", f"{self.registry}/{base}"] if base else ["--oci-empty-base"]
            write_to_registry("append", *origin, "-f", layer.name, "-t", unfinished)
        write_to_registry("mutate", "--set-platform", f"linux/{ARCH}", "-e", "PATH=/usr/bin:/bin",
                          *(["--entrypoint", entrypoint] if entrypoint else []), unfinished, "-t", reference)
        return reference

    def copy_image(self, source: str, name: str) -> str:
        """Gives an image of the registry another NAME:TAG. Returns the full name."""
        prefix = f"{self.registry}/"
        write_to_registry("copy", prefix + source.removeprefix(prefix), prefix + name)
        return prefix + name

    def push_tenantguard(self) -> str:
        """Pushes the result of `make test-image`, tagged by content so that no node runs an older build."""
        layout = ROOT / "build/test-image"
        digest = json.loads((layout / "index.json").read_text())["manifests"][0]["digest"]
        name = f"tenantguard:build-{digest[-12:]}"
        return self.push_once(name, lambda: write_to_registry("push", layout, f"{self.registry}/{name}"))


@contextlib.contextmanager
def connect(owner: Optional[int] = None, node: Optional[Node] = None) -> Iterator[Cluster]:
    """Joins the cluster that is up, or starts one that lasts as long as process `owner` (this one)."""
    add_tools_to_path()
    if os.environ.get("TEST_KUBECONFIG") and not node:
        os.environ["KUBECONFIG"] = os.environ["TEST_KUBECONFIG"]
        yield Cluster(None, os.environ.get("TEST_REGISTRY", "localhost:5000"))
        return
    node = node or Node()
    if obstacle := node.obstacle():
        raise Unavailable(f"no test cluster can run here: {obstacle}")
    node.ensure_up(owner or os.getpid())
    variables = {"KUBECONFIG": str(node.kubeconfig), "KUBECACHEDIR": str(node.folder / "kubectl-cache"),
                 "no_proxy": "*", "NO_PROXY": "*"}
    try:
        with node.network(), mock.patch.dict(os.environ, variables):
            yield Cluster(node, "localhost:5000")
    finally:
        if not owner:
            node.down_if_owned_by(os.getpid())
