"""Test files run in parallel on one cluster, so each keeps to namespaces and releases of its own."""

import os
from pathlib import Path

import pytest

from support.cluster import connect
from support.node import Node
from support.release import Release, install_crd


def run_leader():
    return os.getppid() if os.environ.get("PYTEST_XDIST_WORKER") else os.getpid()


def discard(cluster, namespace):
    """A cluster that ends with this run may keep its namespaces."""
    (cluster.empty_namespace if Node().is_owned_by(run_leader()) else cluster.remove_namespace)(namespace)


@pytest.fixture(scope="session")
def cluster():
    with connect(owner=run_leader()) as connected:
        yield connected


@pytest.fixture(scope="module")
def private_cluster(request):
    """A second cluster, for a file that installs cluster-wide. Costly; do not mix it with `cluster`."""
    with connect(node=Node(Path(f"{Node().folder}-{request.path.stem}"))) as connected:
        yield connected


@pytest.fixture(scope="session")
def node(cluster):
    """For tests that need the suite's own node: cut_off, pod addresses, the pods' processes."""
    return cluster.node


@pytest.fixture(scope="session")
def image(cluster):
    """The full name of the image under test."""
    return cluster.push_tenantguard()


@pytest.fixture(scope="session")
def crd(cluster):
    install_crd(cluster)


@pytest.fixture(scope="module")
def new_namespace(cluster, request):
    """new_namespace(labels=None) gives a namespace that lasts until the end of the file."""
    prefix = request.path.stem.removeprefix("test_").replace("_", "-")
    yield lambda labels=None: cluster.new_namespace(prefix, labels)
    for namespace in list(cluster.namespaces):
        discard(cluster, namespace)


@pytest.fixture
def namespace(cluster, new_namespace):
    """A namespace for this test alone."""
    fresh = new_namespace()
    yield fresh
    discard(cluster, fresh)


@pytest.fixture(scope="module")
def controller(cluster, image, crd, new_namespace):
    """controller(*namespaces, values=None) gives a running Release that lasts until the end of the file."""
    releases = []

    def install(*watched, values=None):
        releases.append(Release(cluster, image, watched, values))
        releases[-1].upgrade()
        return releases[-1]

    yield install
    for release in releases:
        release.uninstall()


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item):
    report = (yield).get_result()
    cluster = item.funcargs.get("private_cluster") or item.funcargs.get("cluster")
    if report.failed and cluster:
        for namespace in cluster.namespaces:
            try:
                state = namespace.describe()
            except (AssertionError, OSError) as error:
                state = f"cannot be described: {error}"
            report.sections.append((f"namespace {namespace}", state))
