"""Samples the present version's public interface.

For a release: PYTHONPATH=tests python3 -m support.interface tests/data/compatibility/VERSION
"""

import json
import re
import shutil
import sys
import tempfile
from pathlib import Path
from typing import Any

from support import ROOT, binary, pki
from support.controller_rig import Rig
from support.fake_api import FakeApi
from support.fleet import add_workload
from support.pod_peers import FakeController
from support.volume import write_volume
from support.wait import wait_until

_OPTION = re.compile(r"^  (?:-(\w), )?(--[\w-]+)( \S+)?\n((?: {6}.*\n)+)", re.M)


def commands() -> list[str]:
    listing = binary.run("--help").stdout.split("Commands:\n")[1].split("\n\n")[0]
    return [line.split()[0] for line in listing.splitlines()]


def option_facts(command: str) -> list[str]:
    """One line for each thing about an option that a user's script can depend on."""
    facts = []
    for letter, name, value, text in _OPTION.findall(binary.run(command, "--help").stdout):
        text = " ".join(text.split()) + " "
        traits = ["takes a value" if value else "takes no value"]
        traits += [f"is also -{letter}"] * bool(letter) + ["repeats"] * ("Repeatable." in text)
        traits += ["is optional"] * ("Required." not in text)
        traits += [f"defaults to {default}" for default in re.findall(r"Default: (\S+)\. ", text)]
        traits += [f"accepts {choice}" for choices in re.findall(r"One of: (.+?)\. ", text)
                   for choice in choices.split(", ")]
        facts += [f"{command} {name} {trait}" for trait in traits]
    return facts


def command_line() -> list[str]:
    codes = re.findall(r"^### (\w+)", binary.run("explain", "--markdown").stdout, re.M)
    return [fact for command in commands() for fact in option_facts(command)] + [
        f"explain knows {code}" for code in codes]


def _faulty_volume(folder: Path) -> Path:
    """Gives a finding, an unchecked entry and an expiry."""
    ca = pki.ca()
    good, locked = pki.leaf(ca), pki.leaf(ca)
    return write_volume(folder / "certs", {
        "tls.crt": pki.leaf(ca).cert_pem, "tls.key": pki.leaf(ca).key_pem,
        "good.crt": good.cert_pem, "good.key": good.key_pem,
        "locked.crt": locked.cert_pem, "locked.key": locked.encode_key(password=b"not given")})


def pod_side(folder: Path) -> dict[str, Any]:
    """The JSON output of `check`, and the report that `agent` sends."""
    _faulty_volume(folder)
    output = binary.run("check", "certs", "--output", "json", cwd=folder).json
    with FakeController() as controller:
        wiring = write_volume(folder / "wiring", controller.wiring())
        with binary.Process("agent", "--secret", "certs", "--wiring-dir", wiring, cwd=folder) as agent:
            agent.wait_for(lambda: controller.reports, "a report")
    return {"output": output, "report": controller.reports[0]}


def controller_side(rig: Rig, report: Any) -> dict[str, Any]:
    """What a controller answers, publishes and stores for that report."""
    pod, = add_workload(rig.api, replicas=1)
    controller = rig.start("--heal-remedy=evict")
    caller = rig.caller(pod)
    answer = caller.report(**report)
    stored = rig.wait_for("KeyMismatch")
    series = {re.sub(r'="[^"]*"', "", name) for name in controller.metrics()}
    secret = rig.api.get("secrets", "guard", "tenantguard-ca")
    config_map = wait_until(lambda: rig.api.get("configmaps", "shop", "tenantguard"), "the ConfigMap")
    return {"answer": answer, "self": json.loads(caller.call("/v1/self")[1]), "guardreport": stored,
            "metrics": sorted(series), "configmap": {**config_map["data"], "ca.crt": ""},
            "ca-secret": {**secret, "data": dict.fromkeys(secret["data"], "")}}


def record(target: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch, FakeApi(Path(scratch), "127.0.0.1") as api:
        rig = Rig(api)
        samples = pod_side(Path(scratch))
        try:
            samples.update(controller_side(rig, samples["report"]))
        finally:
            for controller in rig.controllers:
                controller.kill()
    target.mkdir(parents=True, exist_ok=True)
    for name, sample in samples.items():
        (target / f"{name}.json").write_text(json.dumps(sample, indent=1) + "\n")
    (target / "command-line.txt").write_text("".join(f"{fact}\n" for fact in command_line()))
    shutil.copy(ROOT / "charts/tenantguard/values.yaml", target)


if __name__ == "__main__":
    record(Path(sys.argv[1]))
