"""The real MinIO and PostgreSQL, on loopback, refuse what their profiles flag and accept what they pass."""

import os
import pwd
import shutil
import signal
import socket
import ssl
import struct
import subprocess
import tempfile
from pathlib import Path

import pytest
from cryptography.hazmat.primitives.asymmetric import ec

from support import binary, node
from support.databases import postgres_programs
from support.secret_cases import (BOM, EC_PARAMETERS, LEAF, MIDDLE, OTHER, converted_key, der, issued,
                                  rsa_leaf, self_signed, signed, with_blank_line)
from support.trust_cases import COMPRESSED, EXPLICIT, UNKNOWN_CRITICAL
from support.volume import write_files
from support.wait import wait_until

CHAIN, KEY, SEC1 = LEAF.chain_pem, LEAF.key_pem, LEAF.encode_key(traditional=True)
MALFORMED, REJECTED, REFUSED = "PemMalformed", "KeyFormatRejected", "CertRejected"


def both(files):
    return files["tls.crt"], files["tls.key"]


def relabel(pem, label):
    return pem.replace(pem.split(b"-----")[1].removeprefix(b"BEGIN "), label)


# Name: the certificate and key, the error for MinIO, and that for PostgreSQL.
PAIRS = {
    "sound": (lambda: (CHAIN, KEY), None, None),
    "CRLF, leading text, no final newline":
        (lambda: (b"text\r\n" + CHAIN.replace(b"\n", b"\r\n") + b"\r\n", b"text\n" + SEC1.rstrip()), None,
         None),
    "RSA in PKCS#8, labelled RSA":
        (lambda: (rsa_leaf().chain_pem, relabel(rsa_leaf().key_pem, b"RSA PRIVATE KEY")), None, None),
    "EC in PKCS#8, labelled EC": (lambda: (CHAIN, relabel(KEY, b"EC PRIVATE KEY")), None, None),
    "EC in PKCS#8, labelled RSA": (lambda: (CHAIN, relabel(KEY, b"RSA PRIVATE KEY")), None, REJECTED),
    "Ed25519": (lambda: both(issued(key="ed25519")), None, None),
    "mismatch": (lambda: (CHAIN, OTHER.key_pem), "KeyMismatch", "KeyMismatch"),
    "reversed": (lambda: (MIDDLE.cert_pem + LEAF.cert_pem, KEY), "ChainOutOfOrder", "ChainOutOfOrder"),
    "joined": (lambda: (LEAF.cert_pem.rstrip() + MIDDLE.cert_pem, KEY), MALFORMED, MALFORMED),
    "indented": (lambda: (CHAIN, b" " + KEY), MALFORMED, MALFORMED),
    "chain cut short": (lambda: (CHAIN[:-60], KEY), MALFORMED, MALFORMED),
    "DER": (lambda: (der(LEAF), KEY), MALFORMED, MALFORMED),
    "byte-order mark": (lambda: (BOM + CHAIN, KEY), MALFORMED, None),
    "text after the chain": (lambda: (CHAIN + b"# end\n", KEY), MALFORMED, None),
    "key after the chain": (lambda: (CHAIN + KEY, KEY), MALFORMED, None),
    "trusted label": (lambda: (relabel(LEAF.cert_pem, b"TRUSTED CERTIFICATE"), KEY), MALFORMED, None),
    "negative serial": (lambda: both(self_signed("-set_serial", "-5")), MALFORMED, None),
    "blank line after the key": (lambda: (CHAIN, KEY + b"\n"), REJECTED, None),
    "EC PARAMETERS": (lambda: (CHAIN, EC_PARAMETERS + SEC1), REJECTED, None),
    "blank line in a block": (lambda: (with_blank_line(CHAIN), KEY), None, MALFORMED),
    "PKCS#1 mislabelled":
        (lambda: (rsa_leaf().chain_pem, relabel(rsa_leaf().encode_key(traditional=True), b"PRIVATE KEY")),
         None, REJECTED),
    "SEC1 mislabelled": (lambda: (CHAIN, relabel(SEC1, b"PRIVATE KEY")), None, REJECTED),
    "SHA-1": (lambda: both(signed("-sha1")), None, REFUSED),
    "self-signed with SHA-1": (lambda: both(self_signed("-sha1")), None, None),
    "compressed point": (lambda: both(signed(key=converted_key(*COMPRESSED))), REFUSED, None),
    "unknown critical extension": (lambda: both(signed(*UNKNOWN_CRITICAL)), None, None),
    "RSA 1024": (lambda: both(rsa_leaf(1024).tls_files()), None, REJECTED),
}


def errors(*args):
    findings = binary.run("check", "--output", "json", *args).json["findings"]
    return [finding["code"] for finding in findings if finding["severity"] == "error"]


def handshakes(port, postgres):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    context.set_ciphers("DEFAULT:@SECLEVEL=0")
    try:
        with socket.create_connection(("127.0.0.1", port), 10) as connection:
            if postgres:
                connection.sendall(struct.pack("!II", 8, 80877103))
                connection.recv(1)
            context.wrap_socket(connection).close()
            return True
    except OSError:
        return False


def serves(command, port, postgres=False, **options):
    """Whether the server comes to speak TLS, rather than exit."""
    server = subprocess.Popen(list(map(str, command)), stdin=subprocess.DEVNULL, start_new_session=True,
                              **options)
    try:
        wait_until(lambda: server.poll() is not None or handshakes(port, postgres), "the server's verdict")
        return server.poll() is None
    finally:
        # For PostgreSQL, SIGINT is the fast shutdown that leaves its folder clean for the next case.
        server.send_signal(signal.SIGINT if postgres else signal.SIGKILL)
        server.wait()


@pytest.fixture(scope="module")
def minio():
    node.add_tools_to_path()
    return shutil.which("minio") or pytest.skip("needs minio on PATH")


def minio_verdicts(minio, folder, files):
    port = binary.free_port()
    write_files(folder / "certs", files)
    flagged = errors("--profile", "minio", folder / "certs")
    environment = {"HOME": str(folder), "MINIO_UPDATE": "off", "MINIO_BROWSER": "off", "MINIO_CI_CD": "on",
                   "MINIO_CONFIG_ENV_FILE": str(folder / "certs/config.env")}
    command = [minio, "server", "--address", f"127.0.0.1:{port}", "--certs-dir", folder / "certs"]
    return flagged, serves([*command, folder / "data"], port, env=environment)


@pytest.mark.native
@pytest.mark.parametrize("name", PAIRS)
def test_minio_pairs(minio, tmp_path, name):
    make, code, _ = PAIRS[name]
    files = dict(zip(("public.crt", "private.key"), make()))
    assert minio_verdicts(minio, tmp_path, files) == (([code], False) if code else ([], True))


@pytest.mark.native
@pytest.mark.parametrize("make, code", [
    (lambda: issued(key=ec.generate_private_key(ec.SECP256K1())), REJECTED),
    (lambda: signed(key=converted_key(*EXPLICIT)), REFUSED),
    (lambda: {"tls.crt": CHAIN, "tls.key": converted_key(*EXPLICIT)}, REJECTED),
], ids=["secp256k1", "explicit", "explicit in the key alone"])
def test_minio_and_an_uncommon_curve(minio, tmp_path, make, code):
    files = dict(zip(("public.crt", "private.key"), both(make())))
    assert minio_verdicts(minio, tmp_path, files) == ([code], False)


@pytest.mark.native
@pytest.mark.parametrize("variables, code", [
    ({"ROOT_USER": "abc", "ROOT_PASSWORD": "12345678"}, None),
    ({"ACCESS_KEY": "a" * 30, "SECRET_KEY": "$<" * 30}, None),
    ({"ROOT_USER": "ab", "ROOT_PASSWORD": "12345678"}, "CredentialTooShort"),
    ({"ROOT_USER": "abc", "ROOT_PASSWORD": "1234567"}, "CredentialTooShort"),
    ({"ROOT_USER": "abc", "ROOT_PASSWORD": ""}, "CredentialEmpty"),
    ({"ROOT_USER": "abc", "SECRET_KEY": "12345678"}, "CredentialMissing"),
    ({"ROOT_USER": "abc", "ROOT_PASSWORD": "12345678", "X": "x" * 65536}, "EnvFileAmbiguous"),
])
def test_minio_credentials(minio, tmp_path, variables, code):
    config = "".join(f'export MINIO_{name}="{value}"\n' for name, value in variables.items())
    files = {"public.crt": CHAIN, "private.key": KEY, "config.env": config}
    assert minio_verdicts(minio, tmp_path, files) == (([code], False) if code else ([], True))


class Postgres:
    """One database cluster, started once for each case, as the user `nobody`."""

    def __init__(self, programs, folder):
        account = pwd.getpwnam("nobody")
        self.programs, self.folder, self.data = programs, folder, folder / "data"
        self.uid, self.gid = account.pw_uid, account.pw_gid
        self.options = {"user": self.uid, "group": self.gid, "extra_groups": [], "cwd": folder}
        os.chown(folder, self.uid, self.gid)
        subprocess.run([f"{programs}/initdb", "--no-sync", "--no-locale", self.data], check=True,
                       **self.options)

    def verdicts(self, pair=(CHAIN, KEY), key_owner="self", key_mode=0o600, data_owner="self",
                 data_mode=0o700):
        owners = {"self": self.uid, "root": 0, "other": 4321}
        certs = write_files(self.folder / "certs", dict(zip(("tls.crt", "tls.key"), pair)))
        for path, owner, mode in [(certs / "tls.key", key_owner, key_mode),
                                  (self.data, data_owner, data_mode)]:
            os.chown(path, owners[owner], self.gid)
            path.chmod(mode)
        flagged = errors("--profile", "postgres", "--app-user", f"{self.uid}:{self.gid}", "--writable",
                         self.folder, certs)
        port = binary.free_port()
        settings = {"listen_addresses": "127.0.0.1", "port": port, "unix_socket_directories": "",
                    "fsync": "off", "shared_buffers": "1MB", "ssl": "on", "ssl_cert_file": certs / "tls.crt",
                    "ssl_key_file": certs / "tls.key"}
        command = [f"{self.programs}/postgres", "-D", self.data, *(f"--{k}={v}" for k, v in settings.items())]
        return flagged, serves(command, port, postgres=True, **self.options)


@pytest.fixture(scope="module")
def postgres():
    if os.geteuid() != 0:
        pytest.skip("needs root, to give files to other users")
    with tempfile.TemporaryDirectory() as folder:
        yield Postgres(postgres_programs(), Path(folder))


@pytest.mark.native
@pytest.mark.parametrize("name", PAIRS)
def test_postgres_pairs(postgres, name):
    make, _, code = PAIRS[name]
    assert postgres.verdicts(make()) == (([code], False) if code else ([], True))


@pytest.mark.native
@pytest.mark.parametrize("change, code", [
    ({"key_mode": 0o400}, None),
    ({"key_mode": 0o640}, "ModeTooOpen"),
    ({"key_owner": "root", "key_mode": 0o640}, None),
    ({"key_owner": "root", "key_mode": 0o440}, None),
    ({"key_owner": "root", "key_mode": 0o644}, "ModeTooOpen"),
    ({"key_owner": "root", "key_mode": 0o660}, "ModeTooOpen"),
    ({"key_owner": "root", "key_mode": 0o600}, "PathNotReadable"),
    ({"key_owner": "other", "key_mode": 0o640}, "ModeTooOpen"),
    ({"data_mode": 0o750}, None),
    ({"data_mode": 0o2700}, None),
    ({"data_mode": 0o755}, "ModeTooOpen"),
    ({"data_mode": 0o2770}, "ModeTooOpen"),
    ({"data_owner": "root", "data_mode": 0o750}, "PathNotWritable"),
], ids=str)
def test_postgres_modes(postgres, change, code):
    assert postgres.verdicts(**change) == (([code], False) if code else ([], True))
