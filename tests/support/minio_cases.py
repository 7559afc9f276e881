"""Generates Tenants and configuration Secrets, sound and odd, for comparing two `validate` programs."""

import random
from typing import Any, Optional

from support.minio import pool

PATHS = ["", "/", "/export", "/export/", "mnt", "/a//b", "/a/./b/../c", "..", "../x", "/a/..", ".", "/é/ b"]
LABELS = ["s3", "example", "com", "a-b", "UP", "x_y", "é", "", "*", "http", "httpd", "1", "%41", "%c3%a9",
          "%25", "a b", "a\\", "{", "<", "\t", *("l" * size for size in (55, 56, 57, 63, 64))]
PREFIXES = ["", "", "", "http://", "https://", "HTTP://", "ftp://", "http:", "http:/", "//", "u@",
            "https://u:p@", "http://a@b@", "https://%zz@"]
SUFFIXES = ["", "", "", ".", ":9000", ":", ":x", ":1:2", "/", "/a/b", "/%zz", "/a\\.b", "/\\123", "?q=%zz",
            "#f", "#%zz", "/a:b", "\\"]
WHOLE_DOMAINS = ["", "[::1]", "[::1]:9000", "[::1", "[fe80::1%25eth0]", "10.0.0.1:80", "http", ":",
                 *(".".join(["l" * 50] * 4 + ["l" * size]) for size in range(41, 47))]
NAMES = ["A", "a", "B_1", "HOME", "MINIO_ARGS", "MINIO_UPDATE", "MINIO_DOMAIN", "MINIO_SERVER_URL", "É",
         "A B", "A.b", "MINIO_ROOT_USER", "MINIO_KMS_KES_KEY_NAME", "", "#C"]
VALUES = ["", "x", "a=b", '"', '""', "'", 'a"b', "a\\", "$(A)", "${A}", "%s%n", "é", " x ", "x # c", "\u00a0",
          "<&>", "\U0001f600"]
SPACES = ["", "", "", "", " ", "  ", "\t", "\r", "\v", "\f", "\u0085", "\u00a0", "\u1680", "\u2003", "\u200b",
          "\u2028", "\u202f", "\u205f", "\u3000", "\ufeff"]
RAW_BYTES = [b"\xa0", b"\x85", b"\xff", b"\xe2\x80", b"\xc2", b"\x00", b"\x1c", b"x" * 70000]


class Generator(random.Random):
    def chance(self, share: float) -> bool:
        return self.random() < share

    def cluster_domain(self) -> Optional[str]:
        return self.choice([None, "cluster.local", "cluster.local", "corp", "a.b.", ""])

    def domain(self) -> str:
        if self.chance(0.15):
            return self.choice(WHOLE_DOMAINS)
        labels = [self.choice(LABELS[:3] if self.chance(0.6) else LABELS) for _ in range(self.randint(1, 4))]
        return self.choice(PREFIXES) + ".".join(labels) + self.choice(SUFFIXES)

    def pools(self) -> list[dict[str, Any]]:
        pools = [pool(f"{self.choice(['pool', 'ss', 'z'])}-{index}", self.choice([0, 1, 1, 1, 2, 4, 4, 16]),
                      self.choice([0, 1, 1, 2, 4, 12]))
                 for index in range(self.choice([0, 1, 1, 1, 1, 2, 3]))]
        for item in pools:
            if self.chance(0.2):
                item["runtimeClassName"] = self.choice(["crun", "runc"])
        return pools

    def variable(self) -> dict[str, Any]:
        source = self.choice([{"value": self.choice(VALUES + ["x\ny", "x\r\n"])}] * 4
                             + [{}, {"valueFrom": {"secretKeyRef": {"name": "s", "key": "k"}}}])
        return {"name": self.choice(NAMES), **source}

    def spec(self) -> dict[str, Any]:
        domains = {"minio": [self.domain() for _ in range(self.randint(0, 8))], "console": self.domain()}
        optional = {
            "mountPath": self.choice(PATHS),
            "subPath": self.choice(PATHS),
            "requestAutoCert": self.chance(0.3),
            "externalCertSecret": self.choice([[], [{"name": "own", "type": "kubernetes.io/tls"}]]),
            "prometheusOperator": self.chance(0.7),
            "kes": {"kesSecret": {"name": "kes"}, **self.choice([{}, {"keyName": ""}, {"keyName": "k"}])},
            "env": [self.variable() for _ in range(self.randint(0, 5))],
        }
        features = {"bucketDNS": self.chance(0.7), "domains": domains}
        return {"pools": self.pools(), **{key: value for key, value in optional.items() if self.chance(0.4)},
                "features": {key: value for key, value in features.items() if self.chance(0.7)}}

    def line(self, name: str) -> bytes:
        quotes = ["", '"', '"', '"', "'", '""']
        parts = [self.choice(SPACES), self.choice(["export "] * 8 + ["", "export\t", "export", "# export "]),
                 self.choice(SPACES), name, self.choice(SPACES), self.choice(["="] * 9 + [""]),
                 self.choice(SPACES), self.choice(quotes), self.choice(VALUES), self.choice(quotes),
                 self.choice(SPACES)]
        pieces = [part.encode() for part in parts]
        if self.chance(0.15):
            pieces.insert(self.randrange(len(pieces) + 1), self.choice(RAW_BYTES))
        return b"".join(pieces)

    def config(self) -> bytes:
        credentials = [self.choice(["MINIO_ROOT_USER", "MINIO_ACCESS_KEY"]),
                       self.choice(["MINIO_ROOT_PASSWORD", "MINIO_SECRET_KEY"])]
        lines = [self.line(name) if self.chance(0.15) else f'export {name}="long-enough"'.encode()
                 for name in credentials]
        lines += [self.line(self.choice(NAMES)) for _ in range(self.randint(0, 10))]
        self.shuffle(lines)
        return self.choice([b"\n", b"\n", b"\r\n"]).join(lines) + self.choice([b"", b"\n"])
