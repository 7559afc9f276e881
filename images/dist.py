"""Writes the offline bundle. Nothing in it depends on the time, the user or the folder of the build."""

import argparse
import gzip
import hashlib
import io
import json
import shutil
import subprocess
import tarfile
import tempfile
from pathlib import Path
from typing import Any

import oci

ROOT = Path(__file__).resolve().parents[1]
CHART = ROOT / "charts/tenantguard"
NAMESPACE = "tenantguard"
LICENCES = {
    "musl": "MIT",
    "openssl": "Apache-2.0",
    "curl": "curl",
    "libevent": "BSD-3-Clause",
    "cjson": "MIT",
    "libyaml": "MIT",
    "libgcc": "GPL-3.0-or-later WITH GCC-exception-3.1",
}


def output_of(*command: object) -> str:
    return subprocess.check_output(list(map(str, command)), text=True)


def read_tree(folder: Path) -> dict[str, bytes]:
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def plain_tar(files: dict[str, bytes]) -> bytes:
    output = io.BytesIO()
    with tarfile.open(fileobj=output, mode="w", format=tarfile.USTAR_FORMAT) as archive:
        for name in sorted(files):
            member = tarfile.TarInfo(name)
            member.size = len(files[name])
            archive.addfile(member, io.BytesIO(files[name]))
    return output.getvalue()


def image_archive(binaries: dict[str, Path], version: str) -> tuple[bytes, str]:
    with tempfile.TemporaryDirectory() as layout:
        digest = oci.write_layout(Path(layout), binaries, version)
        return plain_tar(read_tree(Path(layout))), digest


def packaged_chart(version: str) -> bytes:
    """Helm stamps the members with the time, so its archive is packed again."""
    with tempfile.TemporaryDirectory() as folder:
        output_of("helm", "package", CHART, "--version", version, "--app-version", version, "-d", folder)
        with tarfile.open(next(Path(folder).iterdir())) as archive:
            files = {member.name: archive.extractfile(member).read() for member in archive if member.isfile()}
    return gzip.compress(plain_tar(files), mtime=0)


def manifests(chart: Path) -> str:
    namespace = f"apiVersion: v1\nkind: Namespace\nmetadata:\n  name: {NAMESPACE}\n"
    return namespace + output_of("helm", "template", "tenantguard", chart, "--namespace", NAMESPACE)


def library(name: str, version: str, **fields: Any) -> dict[str, Any]:
    return {"type": "library", "bom-ref": f"{name}@{version}", "name": name, "version": version,
            "licenses": [{"expression": LICENCES[name]}], **fields}


def linked_libraries(toolchain: Path) -> list[dict[str, Any]]:
    """From what the toolchain really used, which is newer than the lock file once Debian drops a version."""
    libraries = []
    for line in (toolchain / "used.lock").read_text().splitlines():
        name, version, dsc_checksum = line.split()
        purl = f"pkg:deb/debian/{name}@{version.replace('+', '%2B')}?arch=source&distro=debian-13"
        libraries.append(library(name, version, purl=purl,
                                 properties=[{"name": "tenantguard:dsc-sha256", "value": dsc_checksum}]))
    return libraries + [library("libgcc", output_of(toolchain / "bin/musl-gcc", "-dumpfullversion").strip())]


def sbom(toolchains: list[Path], version: str, image_digest: str) -> dict[str, Any]:
    components = {item["bom-ref"]: item for toolchain in toolchains for item in linked_libraries(toolchain)}
    product = {"type": "application", "bom-ref": "tenantguard", "name": "tenantguard", "version": version,
               "licenses": [{"expression": "Apache-2.0"}],
               "properties": [{"name": "tenantguard:image-digest", "value": image_digest}]}
    return {"bomFormat": "CycloneDX", "specVersion": "1.5", "version": 1, "metadata": {"component": product},
            "components": list(components.values()),
            "dependencies": [{"ref": "tenantguard", "dependsOn": list(components)}]}


def write_bundle(bundle: Path, builds: dict[str, Path], version: str) -> None:
    binaries = {arch: folder / "tenantguard" for arch, folder in builds.items()}
    toolchains = [Path((folder / "toolchain").read_text().strip()) for folder in builds.values()]
    shutil.copytree(toolchains[0] / "licenses", bundle / "licenses")
    shutil.copyfile(ROOT / "LICENSE", bundle / "licenses/tenantguard")
    shutil.copyfile(ROOT / "docs/air-gap.md", bundle / "README.md")
    for arch, binary in binaries.items():
        shutil.copy(binary, bundle / f"tenantguard-linux-{arch}")

    archive, digest = image_archive(binaries, version)
    (bundle / "image.oci.tar").write_bytes(archive)
    (bundle / "image.digest").write_text(digest + "\n")
    chart = bundle / f"tenantguard-{version}.tgz"
    chart.write_bytes(packaged_chart(version))
    (bundle / "manifests.yaml").write_text(manifests(chart))
    (bundle / "sbom.cdx.json").write_text(json.dumps(sbom(toolchains, version, digest), indent=2) + "\n")

    files = sorted(read_tree(bundle).items())
    sums = "".join(f"{hashlib.sha256(content).hexdigest()}  {name}\n" for name, content in files)
    (bundle / "SHA256SUMS").write_text(sums)
    print(f"{bundle}: image {digest}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--version", required=True)
    parser.add_argument("bundle", type=Path)
    parser.add_argument("builds", nargs="+", metavar="ARCH=BUILD-FOLDER")
    args = parser.parse_args()
    if not shutil.which("helm"):
        parser.exit(1, "helm is missing: run tests/cluster/install-tools helm\n")
    builds = {arch: Path(path) for arch, _, path in (item.partition("=") for item in args.builds)}
    if (args.bundle / "licenses").exists():
        shutil.rmtree(args.bundle)
    write_bundle(args.bundle, builds, args.version)


if __name__ == "__main__":
    main()
