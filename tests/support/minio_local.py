"""`validate` and `sidecar` outside a pod, with --root and --listen-offset, beside a stand-in for MinIO."""

import contextlib
import http.client
import http.server
import random
import socket
import ssl
import threading
from pathlib import Path
from typing import Any, Mapping, Optional

from support import binary, minio
from support.volume import write_files, write_volume

ACCOUNT = "var/run/secrets/kubernetes.io/serviceaccount"
CONFIG_FILE = "tmp/minio/config.env"
PORTS = (4222, 4224, 4444, 9000)


def free_offset() -> int:
    """Keeps every port below the range that the kernel hands out."""
    while True:
        offset = random.randrange(6000, 22000)
        with contextlib.suppress(OSError), contextlib.ExitStack() as probes:
            for port in PORTS:
                probes.enter_context(socket.socket()).bind(("", port + offset))
            return offset


class Server(http.server.ThreadingHTTPServer):
    """A context manager that answers every request with `status` and `body`, or never while `status` is 0."""

    def __init__(self, port: int, folder: Path, pair: Optional[Mapping[str, bytes]] = None) -> None:
        super().__init__(("127.0.0.1", port), _Handler)
        self.status, self.body = 200, b""
        self.requests: list[str] = []
        self.connections: list[socket.socket] = []
        self.names: list[Optional[str]] = []
        self.tls: Optional[ssl.SSLContext] = None
        if pair:
            write_files(folder, {"served.pem": pair["public.crt"] + pair["private.key"]})
            self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            self.tls.load_cert_chain(folder / "served.pem")
            self.tls.sni_callback = lambda _, name, __: self.names.append(name)
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def get_request(self) -> Any:
        connection, address = self.socket.accept()
        if self.tls:
            connection = self.tls.wrap_socket(connection, server_side=True, do_handshake_on_connect=False)
        self.connections.append(connection)
        return connection, address

    def handle_error(self, *_: object) -> None:
        """Failed handshakes are part of the tests."""

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.socket.close()
        for connection in self.connections:
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)


class _Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    server: Server

    def do_GET(self) -> None:
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.requests.append(f"{self.command} {self.path}")
        if self.server.status:
            self.send_response(self.server.status)
            self.send_header("Content-Length", str(len(self.server.body)))
            self.end_headers()
            self.wfile.write(self.server.body)

    do_HEAD = do_POST = do_GET

    def log_message(self, *_: object) -> None:
        pass


class LocalPod:
    """Pod t-pool-0-0, with its service account's files and the API server's HOST:PORT."""

    def __init__(self, root: Path, account: Mapping[str, Any], api: str) -> None:
        self.root, self.file, self.offset = root, root / CONFIG_FILE, free_offset()
        host, _, port = api.rpartition(":")
        self.env = {"KUBERNETES_SERVICE_HOST": host, "KUBERNETES_SERVICE_PORT": port,
                    "HOSTNAME": "t-pool-0-0"}
        write_files(root / ACCOUNT, account)
        write_files(root, {"dev/termination-log": ""})
        self.file.parent.mkdir(parents=True)
        self.mount_config(minio.CONFIG)

    def mount_config(self, text: str) -> None:
        write_volume(self.root / "tmp/minio-config", {"config.env": text})

    def validate(self, *args: object) -> binary.Result:
        return binary.run("validate", "--tenant", "t", "--root", self.root, *args, env=self.env)

    def sidecar(self, *args: object, **options: Any) -> binary.Process:
        process = binary.Process("sidecar", "--tenant", "t", "--config-name", "t-env", "--root", self.root,
                                 "--listen-offset", self.offset, *args, env=self.env, **options)
        process.wait_for(lambda: self.call("POST", 4224, "/sidecar/v1/config?c=0")[0] == 200, "the listeners")
        return process

    def minio(self, pair: Optional[Mapping[str, bytes]] = None) -> Server:
        return Server(9000 + self.offset, self.root, pair)

    def call(self, method: str, port: int, path: str, host: str = "127.0.0.1") -> tuple[int, str]:
        """The status is 0 when nothing listens."""
        connection = http.client.HTTPConnection(host, port + self.offset, timeout=60)
        try:
            connection.request(method, path)
            response = connection.getresponse()
            return response.status, response.read().decode()
        except ConnectionError:
            return 0, ""
        finally:
            connection.close()

    def ready(self) -> int:
        return self.call("GET", 4444, "/ready")[0]
