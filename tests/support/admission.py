"""An admission webhook that runs inside the test, for one namespace. It needs the suite's own cluster."""

import base64
import contextlib
import json
import ssl
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Callable, Iterator

from support import pki
from support.cluster import Cluster, Namespace
from support.wait import wait_until

WEBHOOKS = "admissionregistration.k8s.io/v1/mutatingwebhookconfigurations"
PROBE = {"metadata": {"name": "webhook-probe"},
         "spec": {"containers": [{"name": "probe", "image": "busybox:1"}]}}
Review = Callable[[Any], Any]  # takes the admission request, and gives a JSON Patch or None


def _server(review: Review, identity: pki.Identity) -> ThreadingHTTPServer:
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            document = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            request = document.pop("request")
            document["response"] = {"uid": request["uid"], "allowed": True}
            if patch := review(request):
                document["response"].update(patchType="JSONPatch",
                                            patch=base64.b64encode(json.dumps(patch).encode()).decode())
            body = json.dumps(document).encode()
            with contextlib.suppress(OSError):  # the caller may have been killed meanwhile
                self.send_response(200)
                self.send_header("Content-Length", str(len(body)))
                self.send_header("Content-Type", "application/json")
                self.end_headers()
                self.wfile.write(body)

        def log_message(self, *_: object) -> None:
            pass

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    with tempfile.NamedTemporaryFile() as file:
        file.write(identity.cert_pem + identity.key_pem)
        file.flush()
        context.load_cert_chain(file.name)
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.socket = context.wrap_socket(server.socket, server_side=True)
    return server


@contextlib.contextmanager
def webhook(cluster: Cluster, namespace: Namespace, resource: str, review: Review) -> Iterator[None]:
    """Has `review` see every creation of "pods" or "pods/eviction", from the moment this returns."""
    called = threading.Event()

    def dispatch(request: Any) -> Any:
        called.set()
        wanted = request.get("subResource", "") == resource.partition("/")[2]
        return review(request) if wanted and not request.get("dryRun") else None

    def in_effect() -> bool:
        cluster.api.request("POST", f"/api/v1/namespaces/{namespace}/pods?dryRun=All", PROBE)
        return called.is_set()

    issuer = pki.ca()
    server = _server(dispatch, pki.leaf(issuer, "127.0.0.1"))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    cluster.create(WEBHOOKS, {"metadata": {"name": namespace.name}, "webhooks": [{
        "name": "test.tenantguard.dev", "admissionReviewVersions": ["v1"], "sideEffects": "None",
        "timeoutSeconds": 30,
        "clientConfig": {"url": f"https://127.0.0.1:{server.server_port}/",
                         "caBundle": base64.b64encode(issuer.cert_pem).decode()},
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace.name}},
        "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"],
                   "resources": sorted({"pods", resource})}]}]})
    try:
        wait_until(in_effect, "the webhook to be called")
        yield
    finally:
        cluster.delete(WEBHOOKS, namespace.name)
        server.shutdown()
        server.server_close()
