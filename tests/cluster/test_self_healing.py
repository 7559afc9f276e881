"""Rotations on real servers, with only the label, the heal annotation and the `restart` remedy.

The tests are the steps of one story, so they run in order. With cert-manager named, it is told twice.
"""

import re
import subprocess
from dataclasses import dataclass

import pytest

from support import binary, issuers, rotation, servers
from support.rotation import Running
from support.wait import holds_for, wait_until

GRACE = 5
WINDOW = {"tenantguard.dev/window": "always"}
RELOAD = {"tenantguard.dev/reload": "auto"}


@dataclass
class Fleet:
    release: object
    restarted: list[Running]
    reloaded: list[Running]
    etcd: Running
    staged_etcd: Running
    alone: Running  # one replica, and no window

    @property
    def healing(self):
        return [*self.restarted, *self.reloaded, self.etcd, self.staged_etcd]

    @property
    def all(self):
        return [*self.healing, self.alone]

    def lives(self):
        return {str(running): running.lives() for running in self.all}


@pytest.fixture(scope="module",
                params=["own", pytest.param("cert-manager", marks=pytest.mark.peer(*issuers.CERT_MANAGER))])
def issuer(request, cluster, node):
    if request.param == "own":
        yield issuers.OwnIssuer()
    else:
        with issuers.cert_manager(cluster) as running:
            yield running


@pytest.fixture(scope="module")
def images(cluster):
    return rotation.push_servers(cluster, [servers.POSTGRES, servers.REDIS, servers.MARIADB, servers.NATS,
                                           servers.ETCD, servers.NGINX])


@pytest.fixture(scope="module")
def fleet(cluster, controller, new_namespace, images, issuer):
    # Two namespaces, since by default each may have five heals in ten minutes.
    shop, billing = namespaces = [new_namespace(rotation.GUARDED) for _ in range(2)]
    # Otherwise a new controller could wait many minutes to hear from the pods that are well.
    values = {**rotation.healing_values(f"{GRACE}s", steady="5s"), "controller": {"heartbeat": "1m"}}
    release = controller(*namespaces, values=values)
    for namespace in namespaces:
        rotation.annotate(cluster, namespace, heal="true")
    rotation.wait_for_webhook(shop)

    def deploy(namespace, server, **annotations):
        return Running(namespace, server, issuer).deploy(images[server.image], **annotations)

    yield Fleet(
        release,
        restarted=[deploy(shop, servers.POSTGRES, on_workload=WINDOW),
                   deploy(shop, servers.POSTGRES_COPIED, on_workload=WINDOW),
                   deploy(shop, servers.MARIADB, on_workload=WINDOW), deploy(shop, servers.NATS),
                   deploy(billing, servers.REDIS), deploy(billing, servers.NGINX)],
        reloaded=[deploy(billing, server, on_pods=RELOAD) for server in (servers.POSTGRES, servers.NATS)],
        etcd=deploy(shop, servers.ETCD),
        staged_etcd=deploy(billing, servers.ETCD, on_pods={"tenantguard.dev/stage": "/certs"}),
        alone=deploy(billing, servers.MARIADB))
    for namespace in namespaces:
        cluster.remove_namespace(namespace)


def test_healthy_servers_have_clean_reports_that_list_what_they_serve(fleet):
    for running in fleet.all:
        running.wait_in_effect()
        running.wait_healthy()
        assert not running.heals()
    for running in fleet.all:
        if running.server is not servers.NGINX:  # nothing says that its port speaks TLS
            wait_until(lambda: any(item.get("served") for item in running.report()["certificates"]),
                       f"the served certificate of {running}")


def test_a_broken_rotation_restarts_nothing_and_servers_keep_the_last_good_pair(fleet, issuer):
    if isinstance(issuer, issuers.CertManager):
        pytest.skip("cert-manager mends a wrong key by itself")
    before, good = fleet.lives(), {running: running.stored() for running in fleet.all}
    for running in fleet.all:
        running.break_key()
    for running in fleet.all:
        wait_until(lambda: running.findings("KeyMismatch"), f"the wrong key of {running}", 240)
    holds_for(lambda: fleet.lives() == before, 4 * GRACE, "the same pods")

    assert [str(running) for running in fleet.all if running.heals()] == []
    # etcd reads its files for each connection, so only a staged copy keeps a broken pair from it.
    assert [running for running in fleet.all if not running.serves(good[running])] == [fleet.etcd]


@pytest.fixture
def pods_ever(cluster, tmp_path):
    """pods_ever(running) gives the uid of every pod that it has had during the test."""
    line = '{.metadata.namespace}/{.metadata.labels.app} {.metadata.uid}{"\\n"}'
    with open(tmp_path / "pods", "w") as output, subprocess.Popen(
            ["kubectl", "get", "pods", "-A", "--watch", f"--output=jsonpath={line}"], stdout=output) as watch:
        yield lambda running: set(re.findall(rf"^{running} (\S+)$", (tmp_path / "pods").read_text(), re.M))
        watch.kill()


def test_a_renewal_comes_into_effect_and_only_what_needs_it_restarts(fleet, pods_ever):
    before = fleet.lives()
    web = fleet.restarted[-1]
    with rotation.steady_requests(web) as ours:
        for running in fleet.all:
            running.renew()
        web.wait_in_effect()
    for running in fleet.healing:
        running.wait_in_effect()
        running.wait_healthy()

    for running in fleet.restarted:
        wait_until(lambda: set(running.heals()) == {("restart", "cured")}, f"the cure of {running}", 240)
        assert not running.lives() & before[str(running)], running
        assert len(pods_ever(running)) == 2 * running.server.replicas, "each pod is replaced once"
    for running in (*fleet.reloaded, fleet.etcd, fleet.staged_etcd):
        assert (running.lives(), running.heals()) == (before[str(running)], []), running
    for running in fleet.reloaded:
        series = f'reloads_total{{namespace="{running.namespace}",workload="{running.server.name}"'
        wait_until(lambda: series in fleet.release.metrics(), f"the reload metric of {running}")
        wait_until(lambda: f"{running.server.name}-0" in [
            event["involvedObject"]["name"] for event in running.namespace.events("Reloaded")], "its Event")

    assert fleet.alone.findings("ServedCertStale") and fleet.alone.holds() == {"OnlyPod"}
    assert fleet.alone.lives() == before[str(fleet.alone)]

    with rotation.steady_requests(web) as rollout:
        web.namespace.kubectl("rollout", "restart", "deployment/web")
        web.namespace.kubectl("rollout", "status", "deployment/web")
        web.wait_in_effect()
    print(f"requests during the round: {dict(ours)}; during a rollout restart: {dict(rollout)}")
    assert ours["served"] > 50 and ours["failed"] <= rollout["failed"]


def test_a_new_controller_and_changed_metadata_restart_nothing(fleet):
    for running in fleet.healing:
        running.wait_healthy()
    before = fleet.lives()
    for running in fleet.all:
        running.namespace.patch("secrets", running.server.secret, {"metadata": {"labels": {"team": "db"}}})
    fleet.release.scale(0)
    fleet.release.scale(1)
    for running in fleet.healing:
        wait_until(lambda: f'last_report_timestamp_seconds{{namespace="{running.namespace}",'
                           f'workload="{running.server.report}"' in fleet.release.metrics(),
                   f"{running} to report to the new controller", 240)
    holds_for(lambda: fleet.lives() == before, 3 * GRACE, "the same pods")
    assert [code for running in fleet.healing for code in binary.codes(running.report())] == []
