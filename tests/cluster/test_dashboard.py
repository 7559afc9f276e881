"""Every query of the Grafana dashboard, against a real Prometheus that scrapes a real controller."""

import json

import pytest

from support import rotation, servers
from support.issuers import OwnIssuer
from support.prometheus import install_monitoring_crds, prometheus
from support.rotation import Running
from support.wait import wait_until

YEAR = 365 * 86400


@pytest.fixture(scope="module")
def shop(new_namespace):
    return new_namespace(rotation.GUARDED)


@pytest.fixture(scope="module")
def release(cluster, controller, shop):
    """Its namespace has an unguarded Redis, and a PostgreSQL that was reloaded and then got a wrong key."""
    images = rotation.push_servers(cluster, [servers.POSTGRES, servers.REDIS])
    install_monitoring_crds(cluster)
    enabled = dict.fromkeys(["serviceMonitor", "prometheusRule", "dashboard"], {"enabled": True})
    Running(shop, servers.REDIS, OwnIssuer()).deploy(images["redis"])
    shop.wait_ready("redis-0", "redis-1")
    installed = controller(shop, values={**rotation.healing_values("1s"), **enabled})
    rotation.wait_for_webhook(shop)
    database = Running(shop, servers.POSTGRES, OwnIssuer())
    database.deploy(images["postgres"], on_pods={"tenantguard.dev/reload": "auto"}).wait_in_effect()
    database.wait_healthy()
    database.renew()
    database.wait_in_effect()
    database.break_key()
    wait_until(lambda: database.findings("KeyMismatch"), "the wrong key", 240)
    return installed


def only(low, high):
    return lambda samples: len(samples) == 1 and low <= samples[0][1] <= high


def has(value=None, **labels):
    return lambda samples: any(labels.items() <= found.items() and value in (None, number)
                               for found, number in samples)


@pytest.mark.parametrize("honor_labels", [True, False], ids=["upstream", "as on OpenShift"])
def test_every_query_gives_the_right_answer(release, shop, honor_labels, tmp_path):
    expected = {
        "Workloads with errors/A": only(1, 1),
        "Workloads with warnings/A": only(0, 0),
        "Pods guarded/A": only(0.33, 0.34),
        "Next certificate ends in/A": only(YEAR - 3600, YEAR),
        "Findings/A": has(1, namespace=shop.name, workload="postgres", code="KeyMismatch", severity="error"),
        "Findings over time/A": has(1, code="KeyMismatch"),
        "Certificates that end next/A": has(namespace=shop.name, workload="postgres"),
        "Pods without the guard/A": has(2, namespace=shop.name, workload="redis"),
        "Heals and reloads in the last hour/A": has(0, remedy="restart"),
        "Heals and reloads in the last hour/B": has(result="done"),
        "Acting controllers/A": only(1, 1),
        "Failing watches/A": only(0, 0),
        "Controller traffic/A": has(result="accepted"),
        "Controller traffic/B": has(result="written"),
        "Unfinished rotations/A": has(1, namespace=shop.name, workload="postgres"),
        "What holds them/A": has(1, namespace=shop.name, workload="postgres", code="ValueUnsound"),
    }
    name = f"{release.name}-tenantguard"
    config_map = release.namespace.get("configmaps", f"{name}-dashboard")
    dashboard = json.loads(config_map["data"]["tenantguard.json"])
    queries = {f"{panel['title']}/{target['refId']}": target["expr"]
               for panel in dashboard["panels"] for target in panel["targets"]}
    assert set(queries) == set(expected)

    def is_right(title):
        samples = server.query(queries[title])
        assert expected[title](samples), samples
        return True

    with prometheus(release.namespace, name, tmp_path, honor_labels) as server:
        for title in queries:
            wait_until(lambda: is_right(title), title)
