"""Helpers for the test suites, the demo and the benchmarks: `from support import binary, pki`.

Modules:
    pki         CAs, certificates and keys
    volume      writes or swaps a volume as the kubelet does
    binary      runs the product, once or as a `Process`
    wait        `wait_until` and `holds_for`
    manual      `Page` runs the commands under a heading of the manual
    servers     real PostgreSQL, Redis, MariaDB, NATS, etcd and nginx; `rotation` and `issuers` renew them
    cluster     the test cluster and its namespaces; `connect()` gives one outside pytest

Fixtures: tests/cli has `start`. tests/cluster has `cluster`, `namespace`, `image`, `controller` and others,
in its conftest.py. Its files run in parallel on one cluster, the slowest first (mk/test.mk lists them), and a
failure prints the pods, reports, Events and logs. Poll with `get` and `items`, which cost far less than
`kubectl`.

`@pytest.mark.native` leaves a test out of the runs under qemu-user and the sanitizers. `SHIPPED` in
tests/conftest.py lists the files that `make test` runs on the static binary instead of the sanitized one.
"""

from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
