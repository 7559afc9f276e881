"""The four questions of docs/status.md, asked of a real controller, webhook and agents."""

import re

import pytest

from support import binary, pki
from support.incidents import BUSYBOX, SERVE
from support.manual import Page
from support.objects import from_secret, pod_spec, workload
from support.rotation import annotate, healing_values, wait_for_webhook
from support.wait import wait_until

CA = pki.ca("Shop CA")


def deploy(namespace, kind, name, replicas, files=None):
    """With a certificate, or else with a password in a variable."""
    namespace.secret(name, files or {"password": "k3Jx91mQpz"})
    uses = {"mounts": {name: {}}} if files else {"env": [from_secret("PASSWORD", name, "password")]}
    spec = {**pod_spec(BUSYBOX, command=["sh", "-c", SERVE], **uses), "terminationGracePeriodSeconds": 1}
    manifest = workload(spec, kind, name, namespace.name)
    manifest["spec"]["replicas"] = replicas
    namespace.apply(manifest)


def status(cluster, namespace):
    return binary.run("status", "-n", namespace, "-o", "json", env=cluster.env).json


def faults(document):
    return [(item["workload"].partition("/")[2], item["code"], item.get("podCount", 1))
            for item in document["findings"] if item["code"] != "NotGuarded"]


@pytest.fixture(scope="module")
def shop(cluster, new_namespace, controller):
    """web is healthy, db broken, legacy older than the guard, cache about to expire, and queue stale."""
    space = new_namespace({"tenantguard.dev/inject": "all"})
    annotate(cluster, space, heal="dry-run")
    deploy(space, "StatefulSet", "legacy", 1, pki.leaf(CA, "legacy").tls_files())
    wait_until(lambda: space.get("pods", "legacy-0"), "the unguarded pod")
    controller(space, values={**healing_values(grace="1s"), "controller": {"grace": "20s"}})
    wait_for_webhook(space)
    deploy(space, "StatefulSet", "queue", 2)
    deploy(space, "Deployment", "web", 1, pki.leaf(CA, "web", not_before=-30, not_after=60.5).tls_files())
    deploy(space, "StatefulSet", "db", 2,
           {**pki.leaf(CA, "db", not_after=90.5).tls_files(), "tls.key": pki.leaf(CA).key_pem})
    deploy(space, "StatefulSet", "cache", 1, pki.leaf(CA, "cache", not_before=-87, not_after=3.5).tls_files())
    space.wait_ready("queue-0", "queue-1")

    def all_heard():
        workloads = status(cluster, space)["workloads"]
        assert ["whyNotGuarded" in item for item in workloads] == [True] + [False] * 4, workloads
        return True

    wait_until(all_heard, "every agent to report", 240, every=3)
    space.secret("queue", {"password": "w7Lp20cVnd"})

    def settled():
        document = status(cluster, space)
        assert faults(document) == [("db", "KeyMismatch", 2), ("cache", "CertExpiring", 1),
                                    ("queue", "SecretStale", 2)], document
        assert "NotGuarded" in binary.codes(document), document
        assert any("would" in item.get("heal", "") for item in document["findings"]), document
        assert all(item["pods"]["ready"] == item["pods"]["total"] for item in document["workloads"])
        return True

    wait_until(settled, "the reports to show every fault", 240, every=3)
    return space


def outline(text, namespace):
    """What does not change from run to run: no dates, ages, pod names, or wording of messages."""
    kept = [line for line in text.splitlines() if not line.startswith(("      ", "$"))]
    text = "\n".join(kept).replace(namespace.name, "shop")
    text = re.sub(r"\d{4}-\d\d-\d\d|, for \d+ \w+|\(pod web-\S+\)|(?<= 0/1) .*", "", text)
    return [line.split() for line in text.splitlines()]


def test_each_question_takes_one_command_whose_output_the_manual_shows(cluster, shop, tmp_path):
    page = Page("docs/status.md", tmp_path, env=cluster.env, replace={"shop": shop})
    for heading in "One screen", "Which certificates end next?":
        shown = page.run(heading)
        assert outline(shown, shop) == outline(page.snippet(heading, "console"), shop)
    assert re.search(r"/deployment\.web +Deployment +1/1 +1/1 +-\n", page.run("Every entry"))
    assert f'"workload":"{shop}/db"' in page.run("In scripts", findings=True)


def test_a_cure_is_listed_once_it_is_allowed(cluster, shop):
    annotate(cluster, shop, heal="true")
    heal, = wait_until(lambda: status(cluster, shop)["heals"], "the restart to be recorded", 240, every=3)
    assert (heal["workload"], heal["remedy"]) == (f"{shop}/queue", "restart")
    assert f"{shop}/queue: restart " in binary.run("status", "-n", shop, env=cluster.env).stdout
