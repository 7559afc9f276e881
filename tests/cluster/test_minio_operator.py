"""Under the real MinIO Operator, and beside its own sidecar. ARGS=-s shows the figures."""

import contextlib
import os

import pytest
import yaml

from support import binary, minio
from support.manual import Page
from support.minio_cases import Generator
from support.minio_jail import Jail
from support.minio_operator import PEERS, Operator, install_operator_crds, wait_green, wait_rolled_out
from support.s3 import SteadyLoad
from support.wait import holds_for, wait_until

pytestmark = pytest.mark.peer(*PEERS)

MIRROR = "mirror.corp.test"
CASES = int(os.environ.get("MINIO_CASES", 400))
ROLLOUTS = 4
KNOWN = ("/bucket/known", b"stored before any change")


def mirrored(cluster, source, name):
    return cluster.copy_image(source, name).replace(cluster.registry, MIRROR)


def test_both_validate_programs_write_the_same(cluster, node, namespace, tmp_path):
    install_operator_crds(cluster)
    namespace.apply(*minio.tenant_account())
    jail = Jail(tmp_path, namespace, stock=os.environ["MINIO_SIDECAR"], ours=binary.PATH)
    differences, written = [], 0
    for seed in range(CASES):
        generate, name = Generator(seed), f"t{seed}"
        spec, config, domain = generate.spec(), generate.config(), generate.cluster_domain()
        if not generate.chance(0.01):
            namespace.create(minio.TENANTS, minio.tenant_object(namespace.name, spec, name))
        if not generate.chance(0.01):
            namespace.secret(f"{name}-env", {"other" if generate.chance(0.01) else "config.env": config})
        stock, ours = (jail.validate(program, name, domain) for program in ("stock", "ours"))
        written += stock.file is not None
        if stock.file != ours.file:
            odd = set((stock.file or b"failed").split(b"\n")) ^ set((ours.file or b"failed").split(b"\n"))
            differences.append((seed, odd, spec["features"]))
    print(f"\n{CASES} cases: stock wrote {written} files and refused the rest; {len(differences)} differ")
    assert differences == []
    assert CASES / 2 < written < CASES


def start_serving(tenants):
    for tenant in tenants.values():
        tenant.declare()
    for tenant in tenants.values():
        tenant.wait_ready()
        tenant.store(*KNOWN)
        wait_green(tenant)


def count_rollout(title, tenants, change, images):
    """Gives each tenant's load, from before the change until its own rollout has ended."""
    with contextlib.ExitStack() as everything:
        loads, endings = {}, {}
        for name, tenant in tenants.items():
            endings[name] = everything.enter_context(contextlib.ExitStack())
            loads[name] = endings[name].enter_context(SteadyLoad(tenant.s3(timeout=3), *KNOWN))
        change()
        for name, tenant in tenants.items():
            wait_rolled_out(tenant, images[name])
            wait_until(lambda: loads[name].quiet_for(15), "requests to stop failing", 300)
            wait_green(tenant)
            endings[name].close()
    for name, load in loads.items():
        print(f"\n{title}, {name}: {len(load.failed_reads)} reads and {len(load.failed_writes)} writes "
              f"failed, of {load.sent} each; load average {os.getloadavg()[0]:.1f}", end="", flush=True)
    return loads


def assert_nothing_lost(tenants, rollouts):
    for name, tenant in tenants.items():
        stored = dict([KNOWN, *(item for loads in rollouts for item in loads[name].stored.items())])
        assert [path for path, content in stored.items() if tenant.load(path) != content] == []
        print(f"\n{name}: all {len(stored)} acknowledged objects are intact", end="", flush=True)


def failures(name, rollouts):
    return sum(loads[name].failed for loads in rollouts)


@pytest.fixture
def two_namespaces(cluster, new_namespace):
    namespaces = [new_namespace(), new_namespace()]
    yield namespaces
    for namespace in namespaces:
        cluster.remove_namespace(namespace)


def test_a_rollout_to_ours_costs_no_more(cluster, node, image, two_namespaces):
    """The count depends on how busy the machine is, so two operators roll the two images at the same time.

    With one image in both, a tenant can still fail twice as many requests as the other in every rollout.
    So the tenants trade images halfway.
    """
    sources = {"stock": "minio/operator-sidecar:v7.0.1", "ours": image}
    namespaces = dict(zip(("first", "second"), two_namespaces))
    failed = dict.fromkeys(sources, 0)
    with contextlib.ExitStack() as stack:
        operators = {name: stack.enter_context(Operator(cluster, ns)) for name, ns in namespaces.items()}
        tenants = {name: minio.Tenant(cluster, ns) for name, ns in namespaces.items()}
        start_serving(tenants)
        rollouts = []
        for turn in range(ROLLOUTS):
            sidecars = dict(zip(tenants, sorted(sources, reverse=turn < ROLLOUTS / 2)))
            images = {name: mirrored(cluster, sources[sidecar], f"{sidecar}:{turn}")
                      for name, sidecar in sidecars.items()}
            order = sorted(images, reverse=turn % 2 == 1)
            rollouts.append(count_rollout(" and ".join(sidecars.values()), tenants, lambda: [
                operators[name].set_sidecar_image(images[name]) for name in order], images))
            for name, sidecar in sidecars.items():
                failed[sidecar] += rollouts[-1][name].failed
        assert_nothing_lost(tenants, rollouts)
    print(f"\nfailed requests: {failed}")
    # The margin is for chance: single rollouts of one image differ by more than that.
    assert failed["ours"] <= failed["stock"] * 1.25


def test_switch_to_ours_and_back(cluster, node, image, two_namespaces, tmp_path):
    """One operator rolls two tenants at once: one as it comes, and one with the manual's settings."""
    with Operator(cluster, *two_namespaces) as operator:
        page = Page("docs/minio.md", tmp_path, cluster.env, {
            "-n minio-operator": f"-n {operator.namespace}", "minio-operator/operator": operator.chart,
            "registry.example.com": MIRROR,
            "quay.io/minio/minio:RELEASE.2025-01-20T14-49-07Z": minio.push_minio(cluster)})
        specs = {"default": {}, "gentle": yaml.safe_load(page.snippet("Make rollouts gentle"))["spec"]}
        tenants = {name: minio.Tenant(cluster, namespace, spec=specs[name])
                   for name, namespace in zip(specs, two_namespaces)}
        start_serving(tenants)
        stock_file = tenants["default"].config_file("t-pool-0-0")
        rollouts = []
        for heading, target in [("Switch", mirrored(cluster, image, "tenantguard:0.3.0")),
                                ("Switch back", operator.stock_sidecar)]:
            images = dict.fromkeys(tenants, target)
            rollouts.append(count_rollout(heading, tenants, lambda: page.run(heading), images))
            assert tenants["default"].config_file("t-pool-0-0") == stock_file
        assert_nothing_lost(tenants, rollouts)
    assert failures("gentle", rollouts) < failures("default", rollouts) / 10


def test_a_new_pool_and_bucket_dns(cluster, node, image, namespace):
    with Operator(cluster, namespace) as operator:
        ours = mirrored(cluster, image, "tenantguard:pools")
        operator.set_sidecar_image(ours)
        tenant = operator.deploy(namespace, {"features": {"bucketDNS": True}, **minio.WIRING})
        wait_rolled_out(tenant, ours)
        tenant.store(*KNOWN)
        wait_green(tenant)
        service = namespace.get("services", "bucket")
        assert service["spec"]["externalName"] == f"minio.{namespace}.svc.cluster.local"
        assert [owner["uid"] for owner in service["metadata"]["ownerReferences"]] == [
            tenant.get()["metadata"]["uid"]]

        tenant.patch(pools=[minio.pool(), minio.pool("pool-1")])
        wait_until(lambda: tenant.get()["status"].get("drivesOnline") == 8, "the drives of both pools", 600)
        tenant.wait_ready()
        assert len({tenant.config_file(pod) for pod in tenant.pod_names}) == 1
        assert tenant.load(KNOWN[0]) == KNOWN[1]

        s3 = tenant.s3()
        wait_until(lambda: s3.put("/second") and namespace.get("services", "second"), "a bucket's Service")
        wait_until(lambda: s3.request("DELETE", "/second") and not namespace.get("services", "second"),
                   "the bucket's Service to go")

        # The operator's own certificate is healthy, and its in-place restart made MinIO read the new file.
        def findings():
            return [line for pod in tenant.pod_names for container in ("validate-arguments", "sidecar")
                    for line in minio.logged_codes(namespace.logs(pod, container))]

        holds_for(lambda: findings() == [], 15, "no finding")

        # No container status shows that restart, yet only what changes after it is stale.
        changed = minio.CONFIG + 'export MINIO_API_ROOT_ACCESS="on"\n'
        namespace.secret("t-env", {"config.env": changed})
        wait_until(lambda: set(findings()) == {"SecretStale"}, "SecretStale")
        assert "MINIO_ARGS" not in namespace.logs("t-pool-0-0", "sidecar").partition("SecretStale")[2]


def test_the_operators_certificates_for_a_lone_server_and_kes_are_healthy(cluster, node, namespace, tmp_path):
    issued = ("t-tls", "t-kes-tls", "t-client-tls")
    with Operator(cluster, namespace):
        namespace.secret("kes", {"server-config.yaml": "{}"})
        spec = {"pools": [minio.pool(servers=1)], "kes": {"kesSecret": {"name": "kes"}, "replicas": 1}}
        minio.Tenant(cluster, namespace, spec=spec).declare()
        wait_until(lambda: all(namespace.get("secrets", name) for name in issued)
                   and namespace.get("serviceaccounts", "t-sa"), "the operator's certificates", 300)
        jail = Jail(tmp_path, namespace, ours=binary.PATH)
        log = wait_until(lambda: (run := jail.validate("ours")).file and run.log, "validate to pass")
    assert minio.logged_codes(log) == [] and "secret/" not in log, log
