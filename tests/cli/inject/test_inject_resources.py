"""The guard's requests and limits cost a workload no pod, and not its autoscaling."""

import json

import pytest

from support.injection import autoscaler, guards, inject, of_kind, quota, run_inject, sized, statefulset


def limit_range(*limits, namespace="shop"):
    return {"apiVersion": "v1", "kind": "LimitRange", "metadata": {"name": "l", "namespace": namespace},
            "spec": {"limits": list(limits)}}


def test_resources_fit_a_limit_range_of_the_same_namespace():
    fitting = limit_range({"type": "Container", "min": {"memory": "0.125Gi"}, "max": {"cpu": 0.02}})
    elsewhere = limit_range({"type": "Container", "min": {"memory": "1Gi"}}, namespace="other")
    workload = statefulset()
    workload["metadata"]["namespace"] = "shop"
    amounts = {"cpu": "20m", "memory": "128Mi"}
    for container in guards(inject(workload, beside=[fitting, elsewhere])):
        assert container["resources"] == {"requests": {**amounts, "cpu": "5m"}, "limits": amounts}


@pytest.mark.parametrize("flags, requests, limits", [
    (["--cpu=80m"], ["5m", "12Mi"], ["80m", "32Mi"]),
    (["--memory=64Mi", "--memory-request=20Mi", "--cpu-request=1m"], ["1m", "20Mi"], ["50m", "64Mi"]),
    (["--cpu-request=100m"], ["100m", "12Mi"], ["100m", "32Mi"]),
    (["--cpu=10m", "--cpu-request=20m"], ["10m", "12Mi"], ["10m", "32Mi"]),
])
def test_limits_and_requests_can_be_given(flags, requests, limits):
    for container in guards(inject(statefulset(), *flags)):
        assert container["resources"] == {"requests": dict(zip(["cpu", "memory"], requests)),
                                          "limits": dict(zip(["cpu", "memory"], limits))}


def test_with_pod_level_resources_it_shares_the_pods_budget():
    spec = inject(statefulset(spec={"resources": {"limits": {"cpu": "1", "memory": "1Gi"}}}))
    assert ["resources" in container for container in guards(spec)] == [False, False]


def millicores(container, kind="requests"):
    return int(container["resources"][kind]["cpu"].removesuffix("m"))


def test_it_says_when_it_saw_no_limit_range():
    assert "no LimitRange in sight" in run_inject(json.dumps(statefulset())).stderr
    both = {"kind": "List", "items": [statefulset(), limit_range({"type": "Container"})]}
    assert not run_inject(json.dumps(both)).stderr


@pytest.mark.parametrize("cpu, sidecar", [(20, 10), (100, 10), (109, 10), (250, 25), (500, 50), (4000, 50)])
def test_a_guaranteed_pods_sidecar_takes_a_tenth_and_its_init_container_stays_quick(cpu, sidecar):
    init, agent = guards(inject(sized(f"{cpu}m")))
    assert (millicores(init), millicores(agent)) == (50, sidecar)
    assert all(item["resources"]["requests"] == item["resources"]["limits"] for item in (init, agent))


def test_a_ratio_lowers_the_limit_rather_than_raise_the_request():
    workload = statefulset(app={"resources": {"requests": {"cpu": "100m"}, "limits": {"cpu": "200m"}}})
    ratio = limit_range({"type": "Container", "maxLimitRequestRatio": {"cpu": 2}})
    agent = guards(inject(workload, beside=[ratio]))[1]
    assert (millicores(agent), millicores(agent, "limits")) == (10, 19)


def test_a_pods_ratio_counts_where_an_init_container_decides_its_request():
    def amounts(request):
        return {"resources": {"requests": {"cpu": request}, "limits": {"cpu": "500m"}}}

    workload = statefulset(app=amounts("10m"), spec={"initContainers": [{"name": "wait", **amounts("100m")}]})
    for most, warning in (5, "ratio for cpu"), (6, ""):
        ratio = limit_range({"type": "Pod", "maxLimitRequestRatio": {"cpu": most}})
        assert bool(guards(inject(workload, beside=[ratio], warns=warning))) == (not warning)


FLOOR = limit_range({"type": "Container", "min": {"cpu": "100m"}})


@pytest.mark.parametrize("beside, guarded", [
    ([autoscaler(80)], True),
    ([autoscaler(85)], False),
    ([autoscaler(95)], True),  # which never scales this pod anyway
    ([FLOOR], True),
    ([FLOOR, autoscaler(80)], False),
    ([FLOOR, autoscaler(60)], True),
    ([FLOOR, autoscaler(80, name="other")], True),
    ([FLOOR, {**autoscaler(80), "spec": {**autoscaler(80)["spec"], "metrics": []}}], False),
    ([autoscaler(80, resource="memory")], False),
])
def test_a_pod_whose_autoscaler_the_guard_would_blind_is_left_alone(beside, guarded):
    spec = inject(sized("250m"), beside=beside, warns="" if guarded else "its autoscaler")
    assert bool(guards(spec)) == guarded


@pytest.mark.parametrize("kind, memory, beside, guarded", [
    ("StatefulSet", 300, [], False),
    ("StatefulSet", 395, [], False),
    ("StatefulSet", 396, [], True),
    ("StatefulSet", 264, [], True),  # the third pod does not fit either way
    ("StatefulSet", 263, [], False),
    ("Deployment", 396, [], True),
    ("Deployment", 400, [], False),  # its rollouts need a fourth
    ("Deployment", 528, [], True),
    ("StatefulSet", 600, [autoscaler(50, most=6)], False),
    ("StatefulSet", 600, [autoscaler(50, most=100)], True),
])
def test_a_quota_must_have_room_for_the_guard_in_every_replica(kind, memory, beside, guarded):
    workload = sized("1", replicas=3)
    spec = inject(workload if kind == "StatefulSet" else of_kind(kind, workload), "--kinds=all",
                  beside=[quota({"requests.memory": f"{memory}Mi"}), *beside],
                  warns="" if guarded else "quota cap has no room")
    assert bool(guards(spec)) == guarded


def test_the_init_container_counts_where_it_is_the_largest():
    assert not guards(inject(sized("20m"), beside=[quota({"cpu": "49m"})], warns="no room"))
    assert guards(inject(sized("20m"), beside=[quota({"cpu": "50m"})]))
    without_one = of_kind("Deployment", sized("20m"))
    without_one["spec"]["strategy"] = {"type": "Recreate"}
    assert guards(inject(without_one, "--kinds=all", beside=[quota({"cpu": "30m"})]))
