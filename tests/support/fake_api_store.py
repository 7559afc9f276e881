"""The fake API server's objects, their history, and what each verb does to them."""

import json
import pickle
import secrets
import threading
import time
import uuid
from typing import Any, Callable, Optional

from support.fake_api_http import Refusal
from support.fake_api_patch import PatchError, json_patch, merge_patch, strategic_patch
from support.fake_api_request import Key, Request

BUILT_IN = {
    "v1": {"pods": "Pod", "secrets": "Secret", "configmaps": "ConfigMap", "namespaces": "Namespace",
           "events": "Event", "services": "Service", "nodes": "Node",
           "persistentvolumeclaims": "PersistentVolumeClaim"},
    "apps/v1": {"statefulsets": "StatefulSet", "controllerrevisions": "ControllerRevision",
                "deployments": "Deployment", "replicasets": "ReplicaSet", "daemonsets": "DaemonSet"},
    "batch/v1": {"jobs": "Job", "cronjobs": "CronJob"},
    "policy/v1": {"poddisruptionbudgets": "PodDisruptionBudget"},
    "coordination.k8s.io/v1": {"leases": "Lease"},
    "apiextensions.k8s.io/v1": {"customresourcedefinitions": "CustomResourceDefinition"},
    "admissionregistration.k8s.io/v1": {"mutatingwebhookconfigurations": "MutatingWebhookConfiguration",
                                        "validatingwebhookconfigurations": "ValidatingWebhookConfiguration"},
}
KINDS = {plural: kind for kinds in BUILT_IN.values() for plural, kind in kinds.items()}


def _copy(content: Any) -> Any:
    """Several times as fast as deepcopy, which would take a quarter of the tests' own time."""
    return pickle.loads(pickle.dumps(content))


class Store:
    def __init__(self) -> None:
        self.page_size = 500
        self.custom_kinds = {"guardreports": "GuardReport"}  # by plural; others get 404
        self.cluster_scoped = {"namespaces", "nodes", "customresourcedefinitions",
                               *BUILT_IN["admissionregistration.k8s.io/v1"]}
        self.status_subresources: set[str] = set()  # plurals whose main URL leaves the status alone
        self._changed = threading.Condition()
        self._objects: dict[Key, Any] = {}
        self._history: list[tuple[Key, Any, Any]] = []  # before and after; the index is the version less one
        self._oldest_version = 0
        self._watch_round = 0

    def put(self, plural: str, content: Any) -> Any:
        """Creates or replaces. The uid stays unless the content has its own."""
        content = _copy(content)
        metadata = content["metadata"]
        key = (plural, metadata.get("namespace", ""), metadata["name"])
        with self._changed:
            old = self._objects.get(key)
            metadata.setdefault("uid", old["metadata"]["uid"] if old else str(uuid.uuid4()))
            metadata["resourceVersion"] = str(len(self._history) + 1)
            self._objects[key] = content
            self._record(key, old, content)
        return _copy(content)

    def get(self, plural: str, namespace: str, name: str) -> Optional[Any]:
        return _copy(self._objects.get((plural, namespace, name)))

    def items(self, plural: str) -> list[Any]:
        with self._changed:
            return [_copy(content) for key, content in self._objects.items() if key[0] == plural]

    def patch(self, plural: str, namespace: str, name: str, patch: Any) -> Any:
        with self._changed:
            return self.put(plural, merge_patch(self._objects[plural, namespace, name], patch))

    def delete(self, plural: str, namespace: str, name: str) -> None:
        with self._changed:
            self._record((plural, namespace, name), self._objects.pop((plural, namespace, name)), None)

    def locked(self) -> Any:
        """A context in which no request is served."""
        return self._changed

    def end_watches(self) -> None:
        with self._changed:
            self._watch_round += 1
            self._changed.notify_all()

    def lose_history(self, change: Callable[[], object] = lambda: None) -> None:
        """Makes a change that no watch delivers: each gets 410 inside its stream instead."""
        with self._changed:
            change()
            self._record(("", "", ""), None, None)
            self._oldest_version = len(self._history)

    def _record(self, key: Key, before: Any, after: Any) -> None:
        self._history.append((key, before, after))
        self._changed.notify_all()

    def _discover(self, api_version: str) -> Any:
        kinds = {**BUILT_IN.get(api_version, {}), **self.custom_kinds}
        return {"resources": [{"name": plural, "kind": kind, "namespaced": plural not in self.cluster_scoped}
                              for plural, kind in kinds.items()]}

    def _access(self, request: Request) -> Any:
        plural, _, subresource = request.plural.partition("/")
        name = request.name
        if not name:
            metadata = request.body["metadata"]
            name = metadata.get("name") or metadata["generateName"] + secrets.token_hex(3)
        key = (plural, request.namespace, name)
        old = self._objects.get(key)
        may_create = not subresource and (request.verb == "create" or "apply-patch" in request.content_type)
        if not old and not may_create:
            raise Refusal(404, f'{plural} "{name}" not found', details={"name": name, "kind": plural})
        if request.verb == "get":
            return request.view(old)
        if subresource == "eviction":
            return self._evict(request, key, request.body.get("deleteOptions", {}))
        if request.verb == "delete":
            _check_preconditions(key, old, (request.body or {}).get("preconditions", {}))
            if not _is_dry_run(request, request.body or {}):
                self.delete(*key)
            return old
        if old and request.verb == "create":
            raise Refusal(409, f'{plural} "{name}" already exists', reason="AlreadyExists")
        return self._write(request, key, old)

    def _write(self, request: Request, key: Key, old: Any) -> Any:
        if "json-patch" in request.content_type:
            try:
                new = json_patch(old, request.body)
            except PatchError as error:
                raise Refusal(422, f"the server rejected our request: {error}") from error
        elif "strategic" in request.content_type:
            new = strategic_patch(old, request.body)
        else:
            new = merge_patch(old if request.verb == "patch" else None, request.body)
        if old:
            _check_preconditions(key, old, new["metadata"])
        if old and old.get("immutable") and new["data"] != old["data"]:
            raise Refusal(422, "data: field is immutable")
        if request.plural.endswith("/status"):
            new = merge_patch(None, {**old, "status": new.get("status")})
        elif key[0] in self.status_subresources:
            new = merge_patch(None, {**new, "status": (old or {}).get("status")})
        new = json.loads(json.dumps(new, sort_keys=True))
        new["metadata"].update(name=key[2], namespace=key[1])
        return new if _is_dry_run(request, {}) else self.put(key[0], new)

    def _evict(self, request: Request, key: Key, options: Any) -> Any:
        pod = self._objects[key]
        _check_preconditions(key, pod, options.get("preconditions", {}))
        for (plural, namespace, name), budget in self._objects.items():
            if (plural, namespace) == ("poddisruptionbudgets", key[1]) and not self._allows(budget, pod):
                cause = {"reason": "DisruptionBudget", "message": f"The disruption budget {name} is used up"}
                raise Refusal(429, "Cannot evict pod as it would violate the pod's disruption budget.",
                              details={"causes": [cause]})
        if not _is_dry_run(request, options):
            self.delete(*key)
        return {"kind": "Status", "apiVersion": "v1", "metadata": {}, "status": "Success", "code": 201}

    def _allows(self, budget: Any, pod: Any) -> bool:
        """By matchLabels, and a whole number in minAvailable or maxUnavailable."""
        spec = budget["spec"]
        wanted = spec["selector"].get("matchLabels", {}).items()
        covered = [other for (plural, namespace, _), other in self._objects.items()
                   if (plural, namespace) == ("pods", pod["metadata"]["namespace"])
                   and wanted <= other["metadata"].get("labels", {}).items()]
        if pod not in covered or pod.get("status", {}).get("phase") in ("Pending", "Succeeded", "Failed"):
            return True
        expected = budget.get("status", {}).get("expectedPods", len(covered))
        needed = spec["minAvailable"] if "minAvailable" in spec else expected - spec["maxUnavailable"]
        return sum(_is_healthy(other) for other in covered if other is not pod) >= needed

    def _list(self, request: Request) -> Any:
        version, _, after = request.query.get("continue", f"{len(self._history)}:").partition(":")
        objects = self._objects
        if "resourceVersionMatch" in request.query:
            version = request.query["resourceVersion"]
            objects = {key: content for key, _, content in self._history[:int(version)]}
        if int(version) < self._oldest_version:
            raise Refusal(410, "the provided continue parameter is too old")
        found = sorted((key for key, content in objects.items()
                        if content and "/".join(key) > after and request.selects(key, content)), key="/".join)
        page = found[:min(self.page_size, int(request.query.get("limit", len(found))))]
        metadata = {"resourceVersion": version}
        if len(page) < len(found):
            metadata["continue"] = f"{version}:{'/'.join(page[-1])}"
        # As in the real one, the items of built-in kinds do not say what they are.
        untyped = dict.fromkeys(["kind", "apiVersion"] if request.plural in KINDS else [])
        return {"kind": f"{({**KINDS, **self.custom_kinds})[request.plural]}List",
                "apiVersion": request.api_version, "metadata": metadata,
                "items": [merge_patch(request.view(objects[key]), untyped) for key in page]}

    def _stream(self, request: Request, send: Callable[[Any], None]) -> None:
        version = int(request.query["resourceVersion"])
        deadline = time.monotonic() + int(request.query.get("timeoutSeconds", 1800))
        watch_round = self._watch_round
        while True:
            with self._changed:
                self._changed.wait_for(lambda: len(self._history) > version
                                       or self._watch_round != watch_round,
                                       deadline - time.monotonic())
                expired, news = version < self._oldest_version, self._history[version:]
            if expired:
                send({"type": "ERROR", "object": Refusal(410, "too old resource version").body})
                return
            for key, before, after in news:
                version += 1
                was_in, is_in = (content and request.selects(key, content) for content in (before, after))
                if is_in:
                    send({"type": "MODIFIED" if was_in else "ADDED", "object": request.view(after)})
                elif was_in:
                    last = merge_patch(before, {"metadata": {"resourceVersion": str(version)}})
                    send({"type": "DELETED", "object": request.view(last)})
            if self._watch_round != watch_round or time.monotonic() >= deadline:
                send({"type": "BOOKMARK", "object": {"metadata": {"resourceVersion": str(version)}}})
                return


def _check_preconditions(key: Key, present: Any, wanted: Any) -> None:
    for member, complaint in (("uid", "has another UID"), ("resourceVersion", "has been modified")):
        if wanted.get(member) not in (None, "", present["metadata"][member]):
            raise Refusal(409, f'{key[0]} "{key[2]}" {complaint}', details={"name": key[2], "kind": key[0]})


def _is_dry_run(request: Request, options: Any) -> bool:
    return bool(request.query.get("dryRun") or options.get("dryRun"))


def _is_healthy(pod: Any) -> bool:
    return "deletionTimestamp" not in pod["metadata"] and any(
        (condition["type"], condition["status"]) == ("Ready", "True")
        for condition in pod.get("status", {}).get("conditions", []))
