"""An API server for injecting faults. It stores and streams objects, and validates nothing but versions."""

import base64
import copy
import json
import secrets
import socket
import socketserver
import ssl
import threading
import time
import uuid
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from typing import Any, Callable, Optional
from urllib.parse import parse_qsl, unquote, urlsplit

from support import pki
from support.volume import write_volume

WRITES = ("create", "patch", "update", "delete")
KINDS = {"pods": "Pod", "secrets": "Secret", "configmaps": "ConfigMap", "namespaces": "Namespace",
         "statefulsets": "StatefulSet", "controllerrevisions": "ControllerRevision", "events": "Event",
         "customresourcedefinitions": "CustomResourceDefinition"}
Key = tuple[str, str, str]  # plural, namespace, name


@dataclass
class Request:
    verb: str  # as RBAC names it
    plural: str  # "discovery" for an API version's own path
    namespace: str
    name: str
    api_version: str
    query: dict[str, str]
    body: Any
    at: float = field(default_factory=time.monotonic)
    status: int = 0


@dataclass
class Fault:
    """Answers matching requests with `status`, or for 0 not at all. Set `times` to 0 to lift it."""

    matches: Callable[[Request], object]
    status: int
    times: float
    retry_after: int


class Refusal(Exception):
    def __init__(self, status: int, message: str, retry_after: int = 0) -> None:
        self.status, self.retry_after = status, retry_after
        self.body = {"kind": "Status", "status": "Failure", "code": status, "message": message}


def merge_patch(target: Any, patch: Any) -> Any:
    if not isinstance(patch, dict):
        return patch
    base = target if isinstance(target, dict) else {}
    merged = {**base, **{name: merge_patch(base.get(name), value) for name, value in patch.items()}}
    return {name: value for name, value in merged.items() if value is not None}


class FakeApi:
    """Give a process `env`, and `account_dir` as its --service-account-dir."""

    def __init__(self, folder: Path, host: str = "127.0.0.1", namespace: str = "guard") -> None:
        self.host, self.port, self.namespace = host, 0, namespace
        self.account_dir = folder / "serviceaccount"
        self.requests: list[Request] = []
        self.page_size = 500
        self.piece_size = 0  # when set, answers are sent in pieces of this many bytes
        self.custom_kinds = {"guardreports": "GuardReport"}  # by plural; others get 404
        self._folder = folder
        self._changed = threading.Condition()
        self._objects: dict[Key, Any] = {}
        self._history: list[tuple[str, Key, Any]] = []  # the index is the version less one
        self._oldest_version = 0
        self._watch_round = 0
        self._faults: list[Fault] = []
        self._pod_tokens: dict[str, Any] = {}
        self._sockets: list[socket.socket] = []
        self._server: Optional[socketserver.TCPServer] = None
        self.rotate_credentials()
        self.start()

    def __enter__(self) -> "FakeApi":
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    @property
    def env(self) -> dict[str, str]:
        return {"KUBERNETES_SERVICE_HOST": self.host, "KUBERNETES_SERVICE_PORT": str(self.port)}

    def put(self, plural: str, content: Any) -> Any:
        """Creates or replaces. The uid stays unless the content has its own."""
        content = copy.deepcopy(content)
        metadata = content["metadata"]
        key = (plural, metadata.get("namespace", ""), metadata["name"])
        with self._changed:
            old = self._objects.get(key)
            metadata.setdefault("uid", old["metadata"]["uid"] if old else str(uuid.uuid4()))
            metadata["resourceVersion"] = str(len(self._history) + 1)
            self._objects[key] = content
            self._record("MODIFIED" if old else "ADDED", key, content)
        return copy.deepcopy(content)

    def get(self, plural: str, namespace: str, name: str) -> Optional[Any]:
        return copy.deepcopy(self._objects.get((plural, namespace, name)))

    def items(self, plural: str) -> list[Any]:
        with self._changed:
            return [copy.deepcopy(content) for key, content in self._objects.items() if key[0] == plural]

    def patch(self, plural: str, namespace: str, name: str, patch: Any) -> Any:
        with self._changed:
            return self.put(plural, merge_patch(self._objects[plural, namespace, name], patch))

    def delete(self, plural: str, namespace: str, name: str) -> None:
        with self._changed:
            last = self._objects.pop((plural, namespace, name))
            version = {"metadata": {"resourceVersion": str(len(self._history) + 1)}}
            self._record("DELETED", (plural, namespace, name), merge_patch(last, version))

    def pod_token(self, pod: Any, audience: str = "tenantguard", lifetime: int = 3600) -> str:
        metadata = pod["metadata"]
        claims = {"aud": [audience], "exp": int(time.time()) + lifetime, "kubernetes.io": {
            "namespace": metadata["namespace"], "pod": {"name": metadata["name"], "uid": metadata["uid"]}}}
        payload = base64.urlsafe_b64encode(json.dumps(claims).encode()).decode().rstrip("=")
        token = f"e30.{payload}.{secrets.token_urlsafe(32)}"
        self._pod_tokens[token] = claims
        return token

    def seen(self, verb: str = "", plural: str = "") -> list[Request]:
        return [request for request in list(self.requests)
                if verb in ("", request.verb) and plural in ("", request.plural)]

    def writes(self, plural: str = "") -> list[Request]:
        return [request for request in self.seen(plural=plural)
                if request.verb in WRITES and request.plural != "tokenreviews"]

    def fail(self, status: int, matches: Callable[[Request], object] = lambda request: True, *,
             times: float = float("inf"), retry_after: int = 0) -> Fault:
        self._faults.append(Fault(matches, status, times, retry_after))
        return self._faults[-1]

    def end_watches(self) -> None:
        with self._changed:
            self._watch_round += 1
            self._changed.notify_all()

    def lose_history(self, change: Callable[[], object] = lambda: None) -> None:
        """Makes a change that no watch delivers: each gets 410 inside its stream instead."""
        with self._changed:
            change()
            self._record("BOOKMARK", ("", "", ""), {})
            self._oldest_version = len(self._history)

    def rotate_credentials(self) -> None:
        """A new token and a new CA. The old ones stop working, for new requests and connections."""
        identity = pki.leaf(pki.ca(), "kubernetes", sans=[self.host])
        identity_file = self._folder / "api-server.pem"
        identity_file.write_bytes(identity.cert_pem + identity.key_pem)
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(identity_file)
        self._tls, self.token = tls, secrets.token_hex(16)
        write_volume(self.account_dir,
                     {"token": self.token, "ca.crt": identity.root.cert_pem, "namespace": self.namespace})

    def start(self) -> None:
        """On the same port as before, with the same objects."""
        self._server = _Server(self)
        self.port = self._server.server_address[1]
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()

    def stop(self) -> None:
        """Breaks every connection too."""
        if self._server:
            self._server.shutdown()
            self._server.server_close()
            self._server = None
        while self._sockets:
            with self._sockets.pop() as connection:
                try:
                    connection.shutdown(socket.SHUT_RDWR)
                except OSError:
                    pass
        self.end_watches()

    def _record(self, event: str, key: Key, content: Any) -> None:
        self._history.append((event, key, content))
        self._changed.notify_all()

    def _admit(self, request: Request, authorization: str) -> None:
        with self._changed:
            self.requests.append(request)
            for fault in self._faults:
                if fault.times > 0 and fault.matches(request):
                    fault.times -= 1
                    raise Refusal(fault.status, f"injected fault on {request.plural}", fault.retry_after)
        if authorization != f"Bearer {self.token}":
            raise Refusal(401, "Unauthorized")
        if request.plural not in (*KINDS, *self.custom_kinds, "tokenreviews", "discovery"):
            raise Refusal(404, "the server could not find the requested resource")

    def _answer(self, request: Request) -> Any:
        if request.plural == "discovery":
            return {"resources": [{"name": name, "kind": kind} for name, kind in self.custom_kinds.items()]}
        if request.plural == "tokenreviews":
            return {"status": self._review(request.body["spec"])}
        with self._changed:
            return self._list(request) if request.verb == "list" else self._access(request)

    def _review(self, spec: Any) -> Any:
        claims = self._pod_tokens.get(spec["token"])
        if not claims or claims["exp"] < time.time() or claims["aud"][0] not in spec["audiences"]:
            return {"error": "invalid bearer token"}
        bound = claims["kubernetes.io"]
        extra = {f"authentication.kubernetes.io/pod-{name}": [value] for name, value in bound["pod"].items()}
        return {"authenticated": True, "audiences": claims["aud"],
                "user": {"username": f"system:serviceaccount:{bound['namespace']}:default", "extra": extra}}

    def _access(self, request: Request) -> Any:
        metadata = (request.body or {}).get("metadata", {})
        name = request.name or metadata.get("name") or metadata["generateName"] + secrets.token_hex(3)
        key = (request.plural, request.namespace, name)
        old = self._objects.get(key)
        if not old and request.verb != "create" and "fieldManager" not in request.query:
            raise Refusal(404, f'{request.plural} "{name}" not found')
        if request.verb in ("get", "delete"):
            if request.verb == "delete":
                self.delete(*key)
            return old
        version = old and old["metadata"]["resourceVersion"]
        if old and (request.verb == "create" or metadata.get("resourceVersion", version) != version):
            raise Refusal(409, f'{request.plural} "{name}" has been modified')
        new = merge_patch(old if request.verb == "patch" else None, request.body)
        if old and old.get("immutable") and new["data"] != old["data"]:
            raise Refusal(422, "data: field is immutable")
        new["metadata"].update(name=name, namespace=request.namespace)
        return self.put(request.plural, json.loads(json.dumps(new, sort_keys=True)))

    def _list(self, request: Request) -> Any:
        version, _, after = request.query.get("continue", f"{len(self._history)}:").partition(":")
        if int(version) < self._oldest_version:
            raise Refusal(410, "the provided continue parameter is too old")
        found = sorted((key for key, content in self._objects.items()
                        if _selects(request, key, content) and "/".join(key) > after), key="/".join)
        page = found[:min(self.page_size, int(request.query.get("limit", len(found))))]
        metadata = {"resourceVersion": version}
        if len(page) < len(found):
            metadata["continue"] = f"{version}:{'/'.join(page[-1])}"
        # As in the real one, the items of built-in kinds do not say what they are.
        untyped = dict.fromkeys(["kind", "apiVersion"] if request.plural in KINDS else [])
        return {"kind": f"{({**KINDS, **self.custom_kinds})[request.plural]}List",
                "apiVersion": request.api_version, "metadata": metadata,
                "items": [merge_patch(self._objects[key], untyped) for key in page]}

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
            for event, key, content in news:
                if _selects(request, key, content):
                    send({"type": event, "object": content})
            version += len(news)
            if self._watch_round != watch_round or time.monotonic() >= deadline:
                send({"type": "BOOKMARK", "object": {"metadata": {"resourceVersion": str(version)}}})
                return


def _selects(request: Request, key: Key, content: Any) -> bool:
    if key[0] != request.plural or request.namespace not in ("", key[1]) or request.name not in ("", key[2]):
        return False
    labels = content["metadata"].get("labels", {})
    terms = [term.partition("=") for term in request.query.get("labelSelector", "").split(",") if term]
    return all(name in labels and (not equals or labels[name] == value) for name, equals, value in terms)


def _parse(method: str, target: str, body: bytes) -> Request:
    url = urlsplit(target)
    query = dict(parse_qsl(url.query))
    parts = [unquote(part) for part in url.path.split("/")[1:]]
    prefix = 2 if parts[0] == "api" else 3
    api_version, parts, namespace = "/".join(parts[1:prefix]), parts[prefix:] or ["discovery"], ""
    if parts[0] == "namespaces" and len(parts) > 2:
        namespace, parts = parts[1], parts[2:]
    reading = "get" if len(parts) > 1 or parts == ["discovery"] else "watch" if "watch" in query else "list"
    verb = {"GET": reading, "POST": "create", "PATCH": "patch", "PUT": "update", "DELETE": "delete"}[method]
    name = parts[1] if len(parts) > 1 else query.get("fieldSelector", "").removeprefix("metadata.name=")
    return Request(verb, "/".join([parts[0], *parts[2:]]), namespace, name, api_version, query,
                   json.loads(body) if body else None)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: "_Server"

    def serve(self) -> None:
        api = self.server.api
        request = _parse(self.command, self.path, self.rfile.read(int(self.headers["Content-Length"] or 0)))
        try:
            api._admit(request, self.headers["Authorization"])
            answer = None if request.verb == "watch" else api._answer(request)
        except Refusal as refusal:
            if not refusal.status:
                self.rfile.read()
                self.close_connection = True
                return
            self.begin(request, refusal.status, refusal.retry_after)
            self.send(refusal.body)
        else:
            self.begin(request, 201 if request.verb == "create" else 200)
            if answer is None:
                api._stream(request, self.send)
            else:
                self.send(answer)
        self.wfile.write(b"0\r\n\r\n")

    do_GET = do_POST = do_PATCH = do_PUT = do_DELETE = serve

    def begin(self, request: Request, status: int, retry_after: int = 0) -> None:
        request.status = status
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Transfer-Encoding", "chunked")
        if retry_after:
            self.send_header("Retry-After", str(retry_after))
        self.end_headers()

    def send(self, value: Any) -> None:
        data = json.dumps(value, ensure_ascii=False).encode() + b"\n"
        size = self.server.api.piece_size or len(data)
        for piece in (data[at:at + size] for at in range(0, len(data), size)):
            self.wfile.write(b"%x\r\n%s\r\n" % (len(piece), piece))

    def log_message(self, format: str, *args: Any) -> None:
        pass


class _Server(socketserver.ThreadingTCPServer):
    allow_reuse_address = daemon_threads = True
    request_queue_size = 128

    def __init__(self, api: FakeApi) -> None:
        self.api = api
        self.address_family = socket.AF_INET6 if ":" in api.host else socket.AF_INET
        super().__init__((api.host, api.port), _Handler)

    def process_request(self, request: Any, client_address: Any) -> None:
        self.api._sockets.append(request.dup())
        super().process_request(request, client_address)

    def finish_request(self, request: Any, client_address: Any) -> None:
        try:
            with self.api._tls.wrap_socket(request, server_side=True) as connection:
                super().finish_request(connection, client_address)
                connection.shutdown(socket.SHUT_RDWR)
        except OSError:
            pass  # the client left, or did not trust us
