"""The commands of docs/reloader.md."""

from support import example, rotation, servers
from support.issuers import OwnIssuer
from support.manual import Page
from support.rotation import Running
from support.server_images import push_server

AUTO = "reloader.stakater.com/auto"


def test_the_page_hands_a_workload_over(cluster, controller, new_namespace, tmp_path):
    image = push_server(cluster, "nginx")
    shop, probe = new_namespace(example.RESTRICTED), new_namespace(rotation.GUARDED)
    web = Running(shop, servers.NGINX, OwnIssuer()).deploy(image, on_workload={AUTO: "true"})
    controller(shop, probe, values=rotation.healing_values())
    rotation.wait_for_webhook(probe)

    with Page("docs/reloader.md", tmp_path, cluster.env, {"shop": shop}) as page:
        assert page.run("Find the workloads that use Reloader") == f"Deployment/web {AUTO}=true\n"
        page.run("Guard the namespace, without healing")
        web.wait_in_effect()
        web.wait_healthy()
        before = web.lives()
        page.run("Hand over")
    assert AUTO not in shop.get("deployments", "web")["metadata"]["annotations"]
    assert cluster.get("namespaces", shop.name)["metadata"]["annotations"]["tenantguard.dev/heal"] == "true"
    assert web.lives() == before
