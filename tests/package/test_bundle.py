import hashlib
import io
import json
import os
import re
import shutil
import subprocess
import sys
import tarfile

import yaml

from support import ROOT, binary, checkout, node, pki, volume
from support.cluster import ARCH, command


def assert_finds_a_wrong_key(program, folder):
    good = pki.leaf(pki.ca()).tls_files()
    for files, expected in ((good, (0, [])), ({**good, "tls.key": pki.leaf().key_pem}, (1, ["KeyMismatch"]))):
        volume.write_volume(folder / "tls", files, mode=0o600)
        done = subprocess.run([program, "check", "--output", "json", "tls"], cwd=folder, env={},
                              capture_output=True)
        assert (done.returncode, binary.codes(json.loads(done.stdout))) == expected


def test_the_bundles_binary_works_outside_the_checkout(bundle, tmp_path):
    assert_finds_a_wrong_key(bundle / f"tenantguard-linux-{ARCH}", tmp_path)


def test_the_checksums_cover_every_file(bundle):
    verified = subprocess.check_output(["sha256sum", "-c", "SHA256SUMS"], cwd=bundle, env={}, text=True)
    files = {str(path.relative_to(bundle)) for path in bundle.rglob("*") if path.is_file()}
    assert {line.removesuffix(": OK") for line in verified.splitlines()} == files - {"SHA256SUMS"}


def test_each_image_is_the_binary_and_its_inventory_under_a_numeric_user(bundle):
    def blob(descriptor):
        content = archive.extractfile("blobs/" + descriptor["digest"].replace(":", "/")).read()
        assert f"sha256:{hashlib.sha256(content).hexdigest()}" == descriptor["digest"]
        return content

    with tarfile.open(bundle / "image.oci.tar") as archive:
        top, = json.load(archive.extractfile("index.json"))["manifests"]
        assert top["digest"] == (bundle / "image.digest").read_text().strip()
        images = json.loads(blob(top)).get("manifests", [top])
        assert [image["platform"]["architecture"] for image in images] == sorted(checkout.ARCHES)
        for image in images:
            manifest = json.loads(blob(image))
            config = json.loads(blob(manifest["config"]))
            layer, = (tarfile.open(fileobj=io.BytesIO(blob(layer))) for layer in manifest["layers"])
            shipped = bundle / f"tenantguard-linux-{config['architecture']}"

            assert config["config"]["User"] == "65532:65532"
            files = [member for member in layer if not member.isdir()]
            assert config["config"]["Entrypoint"] == ["/" + file.name for file in files if file.mode & 0o111]
            assert {file.name for file in files if not file.name.startswith("var/lib/dpkg/status.d/")} == {
                "tenantguard", "etc/os-release", "etc/debian_version", "licenses/mariadb"}
            assert layer.extractfile("tenantguard").read() == shipped.read_bytes()


def test_make_image_gives_the_bundles_image_and_by_default_both_architectures(bundle):
    planned = command("make", "-C", ROOT, "--dry-run", "--old-file=build/static/tenantguard",
                      "--old-file=build/arm64/tenantguard", "--old-file=build/amd64/tenantguard", "image")
    assert re.search(r"oci.py .* amd64=\S+ arm64=\S+$", planned.stdout, re.M)
    checkout.make(ROOT, "image", f"ARCHES={' '.join(checkout.ARCHES)}")
    top, = json.loads((ROOT / "build/image/index.json").read_text())["manifests"]
    assert top["digest"] == (bundle / "image.digest").read_text().strip()


def test_the_files_of_a_release_are_whole_and_name_where_it_is_published(tmp_path):
    home, release = "https://git.example/team/tenantguard", tmp_path / "release"
    built = checkout.make_bundle(ROOT, tmp_path / "bundle", f"HOMEPAGE={home}/", "REGISTRY=r.example/team")
    command(sys.executable, ROOT / "images/release_files.py", "--version=1.0.0", built, release)
    test_the_checksums_cover_every_file(release)
    assert all(path.is_file() for path in release.iterdir())
    manifest = yaml.safe_load((release / "tenantguard.yaml").read_text())
    assert manifest["metadata"]["name"] == "tenantguard"
    plugin = manifest["spec"]
    platforms = {item["selector"]["matchLabels"]["arch"]: item for item in plugin["platforms"]}
    assert sorted(platforms) == sorted(checkout.ARCHES)
    folder, _, name = platforms[ARCH]["uri"].rpartition("/")
    assert folder == f"{home}/releases/download/{plugin['version']}"
    assert hashlib.sha256((release / name).read_bytes()).hexdigest() == platforms[ARCH]["sha256"]
    command("tar", "-xzf", release / name, "-C", tmp_path)
    assert_finds_a_wrong_key(tmp_path / platforms[ARCH]["bin"], tmp_path)

    node.add_tools_to_path()
    rendered = command("helm", "template", *release.glob("*.tgz"), "--set=prometheusRule.enabled=true").stdout
    assert f"{home}/blob/{plugin['version']}/docs/alerts.md#tenantguarderror" in rendered
    for flags, name in [([], "r.example/team/tenantguard"),
                        (["--set=image.repository=m.example/a"], "m.example/a"),
                        (["--set=global.imageRegistry=m.example"], "m.example/tenantguard")]:
        rendered = command("helm", "template", *release.glob("*.tgz"), "--set=webhook.enabled=true",
                           *flags).stdout
        assert re.findall(r'(?:image|value): "(\S+):[\d.]+"', rendered) == [name] * 3


def test_a_build_in_another_folder_gives_the_same_bundle(bundle, tmp_path):
    clone = checkout.clone(tmp_path)
    node.add_tools_to_path()
    fresh = {"XDG_CACHE_HOME": str(tmp_path / "cache")} if os.environ.get("TEST_FRESH_TOOLCHAIN") else {}
    again = checkout.make_bundle(clone, tmp_path / "bundle", "CCACHE=", TZ="Pacific/Auckland", **fresh)
    assert (again / "SHA256SUMS").read_text() == (bundle / "SHA256SUMS").read_text()


def test_make_install_from_a_clone_gives_a_program_that_outlives_it(tmp_path):
    clone = checkout.clone(tmp_path)
    checkout.make(clone, "install", f"DESTDIR={tmp_path}/root", "PREFIX=/opt", "CFLAGS=-O0")
    shutil.rmtree(clone)
    prefix = tmp_path / "root/opt"

    assert_finds_a_wrong_key(prefix / "bin/tenantguard", tmp_path)
    assert_finds_a_wrong_key(prefix / "bin/kubectl-tenantguard", tmp_path)
    assert "scan" in command("man", "-M", prefix / "share/man", "tenantguard").stdout
    completion = prefix / "share/bash-completion/completions/tenantguard"
    command("bash", "-c", f". {completion} && complete -p tenantguard")
    command("zsh", "-n", prefix / "share/zsh/site-functions/_tenantguard")
