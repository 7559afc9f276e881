"""Runs any image's `validate` outside a pod. The paths are fixed, so it gets a root folder of its own."""

import os
import shutil
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Optional, Union
from urllib.parse import urlsplit

from support.cluster import Namespace
from support.minio import account_files
from support.minio_local import ACCOUNT, CONFIG_FILE
from support.volume import write_files


@dataclass(frozen=True)
class Validation:
    file: Optional[bytes]  # None when it failed
    log: str
    seconds: float


class Jail:
    """Holds copies of static programs, and a token of the namespace's account `t-sa`. Needs root."""

    def __init__(self, root: Path, namespace: Namespace, **programs: Union[str, Path]) -> None:
        server = urlsplit(namespace.api.server)
        self.root = root
        self._env = {"KUBERNETES_SERVICE_HOST": str(server.hostname),
                     "KUBERNETES_SERVICE_PORT": str(server.port), "HOSTNAME": "t-pool-0-0"}
        write_files(root / ACCOUNT, account_files(namespace))
        (root / CONFIG_FILE).parent.mkdir(parents=True)
        for name, program in programs.items():
            shutil.copy(program, root / name)

    def validate(self, program: str, tenant: str = "t", domain: Optional[str] = None) -> Validation:
        file = self.root / CONFIG_FILE
        file.unlink(missing_ok=True)
        env = self._env if domain is None else {**self._env, "CLUSTER_DOMAIN": domain}
        # Popen returns once the program has been started, so our own fork is not on the clock.
        process = subprocess.Popen([f"/{program}", "validate", "--tenant", tenant], env=env, text=True,
                                   stdout=subprocess.PIPE, stderr=subprocess.STDOUT, errors="replace",
                                   preexec_fn=lambda: (os.chroot(self.root), os.chdir("/")))
        began = time.perf_counter()
        log, _ = process.communicate()
        seconds = time.perf_counter() - began
        return Validation(file.read_bytes() if process.returncode == 0 else None, log, seconds)
