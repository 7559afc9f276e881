"""A StatefulSet with no guard, and readers for what injection adds to it."""

import copy
from typing import Any, Mapping, Optional

from support.example import pod_spec

__all__ = ["containers", "first_pod", "guards", "mounts", "options", "pod_spec", "statefulset"]

Fields = Optional[Mapping[str, Any]]


def statefulset(name: str = "db", labels: Fields = None, annotations: Fields = None, spec: Fields = None,
                app: Fields = None, claim: str = "data") -> Any:
    """It has a TLS volume, a password in a variable and a claim, and passes `restricted` Pod Security.

    `annotations` are without their prefix. `spec` and `app` replace fields of the pod and its container.
    """
    container = {
        "name": "db", "image": "localhost:5000/library/busybox:1",
        "command": ["sh", "-c", "trap exit TERM; sleep 1000000 & wait"],
        "ports": [{"containerPort": 5432}],
        "env": [{"name": "PASSWORD", "valueFrom": {"secretKeyRef": {"name": "db-auth", "key": "password"}}}],
        "securityContext": {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}},
        "volumeMounts": [{"name": "tls", "mountPath": "/certs"}, {"name": claim, "mountPath": "/data"}],
        **(app or {})}
    metadata: dict[str, Any] = {"labels": {"app": name, **(labels or {})}}
    if annotations:
        metadata["annotations"] = {f"tenantguard.dev/{key}": value for key, value in annotations.items()}
    return {
        "apiVersion": "apps/v1", "kind": "StatefulSet", "metadata": {"name": name},
        "spec": {
            "serviceName": name, "selector": {"matchLabels": {"app": name}},
            "template": {"metadata": metadata, "spec": {
                "securityContext": {"runAsNonRoot": True, "runAsUser": 1000, "fsGroup": 1000,
                                    "seccompProfile": {"type": "RuntimeDefault"}},
                "containers": [container],
                "volumes": [{"name": "tls", "secret": {"secretName": "db-tls", "defaultMode": 0o440}}],
                **(spec or {})}},
            "volumeClaimTemplates": [{"metadata": {"name": claim}, "spec": {
                "accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}}]}}


def containers(spec: Any) -> dict[str, Any]:
    return {item["name"]: item for item in spec.get("initContainers", []) + spec["containers"]}


def guards(spec: Any) -> list[Any]:
    """The init container and the sidecar, or nothing."""
    return [item for name, item in containers(spec).items() if name in ("tenantguard-init", "tenantguard")]


def mounts(container: Any) -> dict[str, Any]:
    return {mount["mountPath"]: mount for mount in container["volumeMounts"]}


def options(container: Any) -> dict[str, str]:
    """By option name, without the one that every injected container has."""
    return {item["name"].removeprefix("TENANTGUARD_").lower().replace("_", "-"): item["value"]
            for item in container["env"] if item["name"] != "TENANTGUARD_LENIENT"}


def first_pod(workload: Any) -> Any:
    """As the StatefulSet controller would make it."""
    name = workload["metadata"]["name"]
    pod = {"apiVersion": "v1", "kind": "Pod", **copy.deepcopy(workload["spec"]["template"])}
    pod["metadata"]["name"] = pod["metadata"]["labels"]["statefulset.kubernetes.io/pod-name"] = f"{name}-0"
    pod["metadata"]["ownerReferences"] = [
        {"apiVersion": "apps/v1", "kind": "StatefulSet", "name": name, "uid": "1", "controller": True}]
    for claim in (item["metadata"]["name"] for item in workload["spec"]["volumeClaimTemplates"]):
        pod["spec"]["volumes"].append({"name": claim, "persistentVolumeClaim": {"claimName": f"{claim}-0"}})
    return pod
