"""Rotations that must cost a real PostgreSQL no acknowledged commit, and a real etcd never its quorum."""

import contextlib
import dataclasses
import itertools
import ssl
import subprocess
import threading
import urllib.request

import pytest

from support import issuers, pki, rotation, servers
from support.databases import postgres_programs
from support.rotation import Running
from support.wait import holds_for, wait_until

GRACE = 3
OPEN_TO_WRITERS = servers.POSTGRES.script.replace(
    "exec postgres", "echo 'host all all all trust' >/data/pg/pg_hba.conf\nexec postgres")
IN_A_SET = dataclasses.replace(servers.POSTGRES, name="written", script=OPEN_TO_WRITERS)
RECREATED = dataclasses.replace(servers.POSTGRES, name="recreated", kind="Deployment", script=OPEN_TO_WRITERS)


def sql(running, statement):
    """The output, or None unless the server acknowledged it."""
    for pod in running.namespace.items("pods", f"app={running.server.name}"):
        done = subprocess.run([postgres_programs() / "psql", "-XAtc", statement,
                               f"host={pod['status'].get('podIP', '127.0.0.1')} user=postgres "
                               "sslmode=disable connect_timeout=2"], capture_output=True)
        if done.returncode == 0:
            return done.stdout.decode()
    return None


@contextlib.contextmanager
def writers(running):
    """On leaving, every row that the server acknowledged must be there."""
    wait_until(lambda: sql(running, "create table if not exists orders (id int)"), "an answer", 240)
    acknowledged, numbers, done = set(), itertools.count(), threading.Event()

    def write():
        while not done.wait(0.2):
            number = next(numbers)
            if sql(running, f"insert into orders values ({number})"):
                acknowledged.add(str(number))

    threads = [threading.Thread(target=write) for _ in range(2)]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        done.set()
        for thread in threads:
            thread.join()
    stored = wait_until(lambda: sql(running, "select id from orders"), "the rows")
    assert acknowledged and acknowledged - set(stored.split()) == set()


@pytest.fixture(scope="module")
def ns(cluster, node, controller, new_namespace):
    ns = new_namespace(rotation.GUARDED)
    controller(ns, values={**rotation.healing_values(f"{GRACE}s", steady="3s"),
                           "controller": {"grace": "30s"}})
    rotation.annotate(cluster, ns, heal="true", window="always")
    rotation.wait_for_webhook(ns)
    return ns


@pytest.fixture(scope="module")
def images(cluster):
    return rotation.push_servers(cluster, [servers.POSTGRES, servers.ETCD])


def deploy(ns, images, server, shape=lambda spec: None):
    return Running(ns, server, issuers.OwnIssuer()).deploy(images[server.image], shape=shape)


@pytest.fixture(scope="module")
def recreated(ns, images):
    def on_a_claim(spec):
        pod = spec["template"]["spec"]
        spec["strategy"] = {"type": "Recreate"}
        pod["volumes"].append({"name": "data", "persistentVolumeClaim": {"claimName": "data"}})
        pod["containers"][0]["volumeMounts"].append({"name": "data", "mountPath": "/data"})

    ns.create("persistentvolumeclaims", {"metadata": {"name": "data"}, "spec": {
        "accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}})
    return deploy(ns, images, RECREATED, on_a_claim)


@pytest.fixture(scope="module")
def in_a_set(ns, images):
    ns.secret("token", {"token": "the-first-value"})
    return deploy(ns, images, IN_A_SET, rotation.take_token("token"))


@pytest.fixture(scope="module")
def etcd(ns, images):
    ns.secret("etcd-token", {"token": "the-first-value"})
    return deploy(ns, images, servers.ETCD, rotation.take_token("etcd-token"))


def wait_held(running, code):
    before = running.lives()

    def held():
        assert running.lives() == before or pytest.fail(f"a pod was replaced: {running.report()}")
        assert code in running.holds(), running.report()
        return True

    wait_until(held, f"the hold {code}")
    holds_for(lambda: running.lives() == before, 2 * GRACE, "the same pods")


@pytest.mark.usefixtures("in_a_set", "etcd")  # so that all start side by side
def test_a_deployment_on_a_claim_is_never_evicted(ns, recreated):
    with writers(recreated):
        recreated.wait_healthy()
        recreated.renew()
        wait_held(recreated, "ConcurrentWriters")
        assert "kubectl rollout restart" in recreated.findings("ServedCertStale")[0]["fix"]
        ns.kubectl("rollout", "restart", "deployment/recreated")
        recreated.wait_in_effect()
    assert not recreated.heals()


def test_a_stateful_set_outlives_a_deleted_secret_a_wrong_key_and_a_renewal(ns, in_a_set):
    with writers(in_a_set):
        in_a_set.wait_healthy()
        ns.delete("secrets", "token")
        wait_held(in_a_set, "ValueUnsound")
        in_a_set.break_key()
        wait_until(lambda: in_a_set.findings("KeyMismatch"), "the wrong key")
        ns.secret("token", {"token": "the-second-value"})
        wait_held(in_a_set, "PodFaulty")
        assert not in_a_set.heals()
        in_a_set.renew()
        in_a_set.wait_for_result("restart", "cured")
        in_a_set.wait_in_effect()


@contextlib.contextmanager
def quorum(etcd):
    """At every look, two of the three members must answer."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    counts, done = [], threading.Event()

    def answers(pod, path="version"):
        try:
            return urllib.request.urlopen(f"https://{pod['status']['podIP']}:2379/{path}", timeout=20,
                                          context=context).read()
        except (OSError, KeyError):
            return b""

    def members():
        return etcd.namespace.items("pods", "app=etcd")

    def look():
        while not done.wait(0.5):
            counts.append(sum(bool(answers(pod)) for pod in members()))

    def wait_for_consensus():
        wait_until(lambda: [b'"true"' in answers(pod, "health") for pod in members()] == [True] * 3,
                   "a quorum")

    wait_for_consensus()
    thread = threading.Thread(target=look)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()
    wait_for_consensus()
    assert counts and min(counts) >= 2


def test_etcd_keeps_its_quorum_through_a_bad_renewal_and_a_round(ns, etcd):
    etcd.wait_healthy()
    authority, before = etcd.issuer.authority, etcd.lives()
    with quorum(etcd):
        servers_only = pki.leaf(authority, "etcd", sans=servers.ETCD.hostnames(ns), usages=["server"])
        ns.secret(servers.ETCD.secret,
                  {**servers_only.tls_files(), "ca.crt": authority.cert_pem + pki.ca().cert_pem})
        ns.secret("etcd-token", {"token": "the-second-value"})
        wait_held(etcd, "ValueUnsound")
        assert not etcd.heals()
        etcd.renew()
        etcd.wait_for_result("restart", "cured")
    assert not etcd.lives() & before
