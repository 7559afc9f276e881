"""A database's password is rotated in both orders, on real servers in a pod and outside the pods.

The tests are the steps of one story, so they run in order.
"""

import contextlib

import pytest

from support import databases, rotation
from support.cluster import is_ready
from support.login_sites import FIRST, MARIADB, NODE_IP, POSTGRES, SECOND, THIRD, Site
from support.server_images import push_database
from support.wait import holds_for, wait_until

GRACE = 3


@pytest.fixture(scope="module")
def sites(cluster, node, controller, new_namespace):
    with contextlib.ExitStack() as stack:
        def outside(kind):
            return stack.enter_context(databases.running(*kind.outside, host=NODE_IP))

        made = [Site(new_namespace(rotation.GUARDED), kind, database)
                for kind in (POSTGRES, MARIADB) for database in (None, outside(kind))]
        values = rotation.healing_values(f"{GRACE}s")
        values["heal"]["steady"] = "2s"
        controller(*(site.namespace for site in made), values=values)
        images = {name: push_database(cluster, name) for name in ("postgres", "mariadb")}
        for site in made:
            rotation.annotate(cluster, site.namespace, heal="true", window="always")
            rotation.wait_for_webhook(site.namespace)
            name = site.kind.server.image
            site.deploy(images[name], cluster.copy_image(images[name], f"databases/shop:{name}"),
                        idle_period=15)
        wait_until_well(made, FIRST)
        yield made


def wait_until_well(sites, password):
    for site in sites:
        wait_until(lambda: site.is_well_with(password), f"all in {site.namespace} to be well", 300)


def test_with_the_secret_first_clients_wait_for_alter_even_if_the_database_is_replaced(sites):
    def clients_stay():
        for site in sites:
            wait_until(lambda: "CredentialRejected" in site.codes(), f"the refusal in {site.namespace}", 240)
        holds_for(lambda: [site.lives("asking", "idle") for site in sites] == clients, 3 * GRACE)

    clients = [site.lives("asking", "idle") for site in sites]
    for site in sites:
        site.store(SECOND)
    clients_stay()

    inside = {site: site.lives("db") for site in sites if not site.outside}
    for site in inside:
        site.namespace.delete("pods", "db-0")
    for site, earlier in inside.items():
        wait_until(lambda: {pod["metadata"]["uid"] for pod in site.pods("db") if is_ready(pod)}
                   - {uid for uid, _ in earlier}, "a new pod")
    clients_stay()

    before = [site.lives("db") for site in sites]
    for site in sites:
        site.alter(SECOND)
    wait_until_well(sites, SECOND)
    assert [site.lives("db") for site in sites] == before


def test_with_alter_first_the_clients_come_back_and_the_database_stays(sites):
    before = [site.lives("db") for site in sites]
    for site in sites:
        site.alter(THIRD)
    for site in sites:
        wait_until(lambda: not any(map(is_ready, site.pods("asking"))), "a client to be locked out")
        site.store(THIRD)
    wait_until_well(sites, THIRD)
    assert [site.lives("db") for site in sites] == before
