"""Other tests conclude things from a cut-off namespace, so the cut itself has to be real."""

from support.wait import wait_until

PROBE = "while :; do nc -w 1 kubernetes.default 443 </dev/null && echo open || echo cut; sleep 1; done"


def test_a_cut_holds_from_a_pods_start_until_it_is_lifted(cluster, node, namespace):
    def attempts():
        return namespace.logs("probe").split()

    with cluster.cut_off(namespace):
        namespace.kubectl("run", "probe", "--image=busybox:1", "--", "sh", "-c", PROBE)
        assert "open" not in wait_until(attempts, "a first attempt")
    wait_until(lambda: "open" in attempts(), "the API server to be reachable again")
