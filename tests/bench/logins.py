"""A database's password is changed with ALTER first, and then in the Secret: when are the clients back?

Each database has one client that is Ready only while it can log in, and one that is always Ready. Reloader is
told to restart only those two. tenantguard watches the Secrets, as Reloader does.
"""

import contextlib
import statistics
import time
from typing import Iterator, Mapping, Optional

from bench.figures import Figure
from bench.reloader import reloader
from support import databases, example, rotation
from support.cluster import Cluster, Namespace, is_ready
from support.login_sites import MARIADB, NODE_IP, POSTGRES, SECOND, Site
from support.release import Release, install_crd
from support.server_images import push_database
from support.wait import wait_until

Images = Mapping[str, tuple[str, str]]  # of the server and its clients
CLIENTS = ("asking", "idle")
CASES = [(f"{name} {place}", kind, place != "in a pod")
         for name, kind in (("PostgreSQL", POSTGRES), ("MariaDB", MARIADB))
         for place in ("in a pod", "outside")]
TIMES_RELOADER = 3
# The kubelet looks at its containers once a second, and probes follow that beat. So under either tool, the
# runs change the Secret at five points of that second.
PHASES = (0, 0.2, 0.4, 0.6, 0.8)


def ready_pods(site: Site, app: str) -> set[str]:
    return {pod["metadata"]["uid"] for pod in site.pods(app)
            if is_ready(pod) and "deletionTimestamp" not in pod["metadata"]}


def time_clients(site: Site, phase: float) -> dict[str, float]:
    """From the Secret's change until each client is served only by a pod that started after it."""
    old = {pod["metadata"]["uid"] for pod in site.pods(*CLIENTS)}
    site.alter(SECOND)
    wait_until(lambda: not ready_pods(site, "asking"), "a client to be locked out")
    time.sleep(phase)
    began, took = time.monotonic(), {}
    site.store(SECOND)
    while len(took) < len(CLIENTS):
        assert time.monotonic() - began < 300, f"the clients in {site.namespace} do not come back"
        for app in CLIENTS:
            if app not in took and (ready := ready_pods(site, app)) and not ready & old:
                took[app] = time.monotonic() - began
        time.sleep(0.1)
    return {"the client that was not Ready is back": took["asking"],
            "all clients are back": max(took.values())}


def rotate(cluster: Cluster, namespaces: list[Namespace], images: Images, phase: float,
           on_clients: Optional[Mapping[str, str]] = None) -> Iterator[tuple[str, float]]:
    with contextlib.ExitStack() as stack:
        sites = [Site(namespace, kind,
                      outside and stack.enter_context(databases.running(*kind.outside, host=NODE_IP)))
                 for namespace, (_, kind, outside) in zip(namespaces, CASES)]
        for site in sites:
            site.deploy(*images[site.kind.server.image], on_clients)
        for site in sites:
            wait_until(lambda: all(ready_pods(site, app) for app in CLIENTS), "the clients", 300)
        time.sleep(12)  # until the tool has seen them, and they count as steady
        for site, (case, _, _) in zip(sites, CASES):
            for work, seconds in time_clients(site, phase).items():
                yield f"ALTER first, {case}: {work}", seconds
            cluster.remove_namespace(site.namespace)


def rotate_guarded(cluster: Cluster, images: Images, phase: float) -> dict[str, float]:
    ours = [cluster.new_namespace("guarded", rotation.GUARDED) for _ in CASES]
    values = {**rotation.healing_values(remedies=["surge", "restart"]),
              "secrets": [f"{namespace}/*" for namespace in ours]}
    release = Release(cluster, cluster.push_tenantguard(), ours, values)
    release.upgrade()
    for namespace in ours:
        rotation.annotate(cluster, namespace, heal="true", window="always")
        rotation.wait_for_webhook(namespace)
    times = dict(rotate(cluster, ours, images, phase))
    release.uninstall()
    return times


def rotate_reloaded(cluster: Cluster, images: Images, phase: float) -> dict[str, float]:
    theirs = [cluster.new_namespace("plain", example.RESTRICTED) for _ in CASES]
    return dict(rotate(cluster, theirs, images, phase, {"reloader.stakater.com/auto": "true"}))


def measure(cluster: Cluster) -> list[Figure]:
    images = {}
    for name in ("postgres", "mariadb"):
        server = push_database(cluster, name)
        images[name] = server, cluster.copy_image(server, f"databases/shop:{name}")
    install_crd(cluster)
    own = [rotate_guarded(cluster, images, phase) for phase in PHASES]
    with reloader(cluster) as running:
        peer = [rotate_reloaded(cluster, images, phase) for phase in PHASES if running]
    return [Figure(work, "s", statistics.median(run[work] for run in own),
                   statistics.median(run[work] for run in peer) if peer else None, 1 / TIMES_RELOADER)
            for work in own[0]]
