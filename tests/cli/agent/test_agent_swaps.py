"""A flood of rotations. It has a file of its own, so that the other tests run beside it."""

import os
import tempfile
from pathlib import Path

import pytest

from support import confine, pki
from support.guarded import agent_starter, assert_calm, checker, codes_ever, wait_for_expiry
from support.volume import write_files, write_volume

NAMES = ("tls.crt", "tls.key")


def pair(identity):
    return {name: identity.tls_files()[name] for name in NAMES}


def swap_often(volume, sources, numbers):
    """The kubelet's steps, as fast as they go: files are hard links, and the visible names exist already."""
    here, old = os.open(volume, os.O_RDONLY), os.readlink(volume / "..data")
    origins = [os.open(source, os.O_RDONLY) for source in sources]
    for number in numbers:
        new = f"..{number}"
        os.mkdir(new, dir_fd=here)
        for name in NAMES:
            os.link(name, f"{new}/{name}", src_dir_fd=origins[number % len(origins)], dst_dir_fd=here)
        os.symlink(new, "..data_tmp", dir_fd=here)
        os.rename("..data_tmp", "..data", src_dir_fd=here, dst_dir_fd=here)
        for name in NAMES:
            os.unlink(f"{old}/{name}", dir_fd=here)
        os.rmdir(old, dir_fd=here)
        old = new
    for descriptor in (here, *origins):
        os.close(descriptor)


@pytest.mark.native
def test_100000_swaps_show_no_false_mismatch_and_leave_nothing_behind(start, tmp_path):
    def footprint(days):
        last = pki.leaf(pki.ca(), not_after=days)
        write_volume(volume, pair(last))
        wait_for_expiry(process, last.certificate.not_valid_after)
        assert_calm(process)
        return confine.status_number(pid, "RssAnon"), len(os.listdir(f"/proc/{pid}/fd"))

    with tempfile.TemporaryDirectory(dir="/dev/shm") as memory:
        sources = [write_files(Path(memory, str(days)), pair(pki.leaf(pki.ca(), not_after=days)))
                   for days in range(100, 107)]
        volume = write_volume(Path(memory, "tls"), pair(pki.leaf(pki.ca())))
        process = agent_starter(start, tmp_path)("--secret", volume)
        process.wait_for_codes()
        pid = checker(process)
        swap_often(volume, sources, range(10_000))
        memory_before, descriptors_before = footprint(200)
        swap_often(volume, sources, range(10_000, 100_000))
        memory_after, descriptors_after = footprint(300)
        # While the volume exists: the agent rightly reports that it is gone.
        assert not codes_ever(process) and len(process.documents()) > 10
    print(f"{len(process.documents())} verdicts; {memory_before} kB, then {memory_after} kB")
    assert memory_after - memory_before <= 128 and descriptors_after == descriptors_before
