"""How much memory this process may use."""

import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

# Assumed where the operating system does not tell its memory.
_USUAL_MEMORY = 16 * 2**30
_OWN_GROUPS, _GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def memory_limit() -> int:
    """In bytes, the least of the machine's memory and what a container, a batch job or `ulimit` allows."""
    if sys.platform == "win32":
        return _USUAL_MEMORY
    import resource

    limits = [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"), *_of_control_groups(), *_of_slurm()]
    return min(limit for limit in (*limits, resource.getrlimit(resource.RLIMIT_AS)[0]) if limit > 0)


def _of_control_groups() -> Iterator[int]:
    """A limit holds for all groups below it, and a scheduler sets the job's above the step's."""
    lines = []
    with suppress(OSError):
        lines = _OWN_GROUPS.read_text().splitlines()
    for _, controllers, own in (line.split(":", 2) for line in lines):
        if controllers and "memory" not in controllers.split(","):
            continue
        # Version 2 has one tree for all controllers, and names none.
        name, group = "memory.limit_in_bytes" if controllers else "memory.max", Path(own.lstrip("/"))
        for folder in (group, *group.parents):
            with suppress(OSError, ValueError):
                yield int((_GROUPS / controllers / folder / name).read_text())


def _of_slurm() -> Iterator[int]:
    """Slurm may enforce its limit by polling, with no control group. It counts in MiB."""
    with suppress(KeyError, ValueError):
        yield int(os.environ["SLURM_MEM_PER_NODE"]) * 2**20
    with suppress(KeyError, ValueError):
        yield int(os.environ["SLURM_MEM_PER_CPU"]) * int(os.environ["SLURM_CPUS_ON_NODE"]) * 2**20
