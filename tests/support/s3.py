"""Just enough of S3 to store and fetch objects. A client program for each request would load the machine."""

import hashlib
import hmac
import http.client
import secrets
import ssl
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Optional


class S3:
    """Never retries and keeps no connection, so every failure shows."""

    def __init__(self, address: str, user: str, password: str, timeout: float = 30) -> None:
        self.address, self.user, self.password, self.timeout = address, user, password, timeout
        self._tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        self._tls.check_hostname = False
        self._tls.verify_mode = ssl.CERT_NONE

    def request(self, method: str, path: str, body: bytes = b"") -> tuple[int, bytes]:
        """The status is 0 when no answer came. The path must need no escaping."""
        connection = http.client.HTTPSConnection(self.address, context=self._tls, timeout=self.timeout)
        try:
            connection.request(method, path, body, self._signed_headers(method, path, body))
            response = connection.getresponse()
            return response.status, response.read()
        except (OSError, http.client.HTTPException) as error:
            return 0, repr(error).encode()
        finally:
            connection.close()

    def put(self, path: str, body: bytes = b"") -> bool:
        """Makes /BUCKET, or stores /BUCKET/KEY."""
        status, answer = self.request("PUT", path, body)
        return status == 200 or b"BucketAlreadyOwnedByYou" in answer

    def get(self, path: str) -> Optional[bytes]:
        status, answer = self.request("GET", path)
        return answer if status == 200 else None

    def _signed_headers(self, method: str, path: str, body: bytes) -> dict[str, str]:
        now = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())
        digest = hashlib.sha256(body).hexdigest()
        headers = {"host": self.address, "x-amz-content-sha256": digest, "x-amz-date": now}
        names = ";".join(headers)
        lines = "".join(f"{name}:{value}\n" for name, value in headers.items())
        request = hashlib.sha256("\n".join([method, path, "", lines, names, digest]).encode()).hexdigest()
        scope = f"{now[:8]}/us-east-1/s3/aws4_request"
        key = f"AWS4{self.password}".encode()
        for part in [*scope.split("/"), f"AWS4-HMAC-SHA256\n{now}\n{scope}\n{request}"]:
            key = hmac.digest(key, part.encode(), "sha256")
        return {**headers, "authorization": f"AWS4-HMAC-SHA256 Credential={self.user}/{scope}, "
                                            f"SignedHeaders={names}, Signature={key.hex()}"}


class SteadyLoad:
    """A context manager: two reads and two writes a second, on schedule whatever becomes of earlier ones."""

    PERIOD = 0.5

    def __init__(self, s3: S3, known_path: str, known_content: bytes) -> None:
        self._s3, self._path, self._content = s3, known_path, known_content
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._run)
        self.sent = 0  # of each kind
        self.stored: dict[str, bytes] = {}
        self.failed_reads: list[float] = []  # when they were sent
        self.failed_writes: list[float] = []

    def __enter__(self) -> "SteadyLoad":
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        self._thread.join()

    @property
    def failed(self) -> int:
        return len(self.failed_reads) + len(self.failed_writes)

    def quiet_for(self, seconds: float) -> bool:
        return time.time() - max(self.failed_reads + self.failed_writes, default=0) > seconds

    def _run(self) -> None:
        with ThreadPoolExecutor(32) as workers:
            while not self._stop.wait(self.PERIOD):
                self.sent += 1
                workers.submit(self._read, time.time())
                workers.submit(self._write, time.time())

    def _read(self, now: float) -> None:
        if self._s3.get(self._path) != self._content:
            self.failed_reads.append(now)

    def _write(self, now: float) -> None:
        path, content = f"{self._path}-{secrets.token_hex(8)}", secrets.token_bytes(4096)
        if self._s3.put(path, content):
            self.stored[path] = content
        else:
            self.failed_writes.append(now)
