"""`surge` on a lone nginx under steady requests, with the chart's rights. The tests run in order."""

import dataclasses

import pytest

from support import issuers, rotation, servers
from support.rotation import Running
from support.wait import wait_until

# Nothing that the guard can see is wrong with this token, and yet no pod starts on it.
POISON = "refused-by-the-application"
LONE = dataclasses.replace(servers.NGINX, replicas=1,
                           script=f'[ "$TOKEN" != {POISON} ]\n{servers.NGINX.script}')


@pytest.fixture(scope="module")
def web(cluster, node, controller, new_namespace):
    image = rotation.push_servers(cluster, [LONE])["nginx"]
    ns = new_namespace(rotation.GUARDED)
    controller(ns, values=rotation.healing_values("3s", remedies=["surge", "restart"], steady="3s"))
    rotation.annotate(cluster, ns, heal="true")
    rotation.wait_for_webhook(ns)
    ns.secret("token", {"token": "the-first-value"})
    ns.create("policy/v1/poddisruptionbudgets", {"metadata": {"name": "web"}, "spec": {
        "minAvailable": 1, "selector": {"matchLabels": {"app": "web"}}}})
    web = Running(ns, LONE, issuers.OwnIssuer()).deploy(image, shape=rotation.take_token("token"))
    web.wait_healthy()
    return web


def the_pod(web):
    """Once there is one pod, and it belongs to its ReplicaSet alone."""
    def alone():
        pod, *others = web.namespace.items("pods", "app=web")
        owners = [owner["kind"] for owner in pod["metadata"].get("ownerReferences", [])]
        return not others and owners == ["ReplicaSet"] and "deletionTimestamp" not in pod["metadata"] and pod

    return wait_until(alone, "one pod")["metadata"]["uid"]


def test_every_request_is_answered_through_a_good_value_a_bad_one_and_the_way_back(web):
    ns, first = web.namespace, the_pod(web)
    generation = ns.get("deployments", "web")["metadata"]["generation"]
    with rotation.steady_requests(web) as requests:
        web.renew()
        web.wait_for_result("surge", "cured")
        second = the_pod(web)
        web.wait_in_effect()

        ns.secret("token", {"token": POISON})
        web.wait_for_result("surge", "ineffective")
        assert the_pod(web) == second != first and "RoundFailed" in web.holds()

        ns.secret("token", {"token": "the-first-value"})
        web.wait_healthy()
    assert the_pod(web) == second and ns.get("deployments", "web")["metadata"]["generation"] == generation
    assert requests["served"] > 100 and not requests["failed"], requests


def test_a_full_quota_leaves_the_pod_where_it_was(web):
    ns, before = web.namespace, the_pod(web)
    ns.create("resourcequotas", {"metadata": {"name": "one"}, "spec": {"hard": {"pods": 1}}})
    wait_until(lambda: ns.get("resourcequotas", "one").get("status", {}).get("used"), "the quota to count")
    ns.secret("token", {"token": "the-third-value"})
    wait_until(lambda: any("noRoomAt" in record for record in web.report()["heals"]), "the surge to give up")
    assert the_pod(web) == before
    wait_until(lambda: "OnlyPod" in web.holds(), "the hold")
