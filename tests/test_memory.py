import resource

import pytest

from scmrec import _memory
from scmrec._checks import require_memory

MIB = 2**20


@pytest.fixture(autouse=True)
def groups(tmp_path, monkeypatch):
    monkeypatch.setattr(_memory, "_OWN_GROUPS", tmp_path / "own")
    monkeypatch.setattr(_memory, "_GROUPS", tmp_path)
    return tmp_path


@pytest.mark.parametrize(
    ("own", "limits"),
    [
        ("0::/", {"memory.max": 200 * MIB}),
        ("0::/slurm/job/step", {"slurm/job/step/memory.max": "max", "slurm/job/memory.max": 200 * MIB}),
        ("5:cpu,cpuacct:/a\n4:memory:/docker/id", {"memory/memory.limit_in_bytes": 200 * MIB}),
    ],
)
def test_the_limit_of_a_container_or_a_job_counts(groups, own, limits):
    require_memory(101 * MIB, "A table", "")
    for name, text in {"own": own, **limits}.items():
        (groups / name).parent.mkdir(parents=True, exist_ok=True)
        (groups / name).write_text(f"{text}\n")
    require_memory(100 * MIB, "A table", "")
    with pytest.raises(MemoryError, match="A table needs"):
        require_memory(101 * MIB, "A table", "")


def test_the_limits_of_slurm_and_ulimit_count(monkeypatch):
    monkeypatch.setenv("SLURM_MEM_PER_NODE", "300")
    assert _memory.memory_limit() == 300 * MIB
    monkeypatch.setenv("SLURM_MEM_PER_CPU", "100")
    monkeypatch.setenv("SLURM_CPUS_ON_NODE", "2")
    assert _memory.memory_limit() == 200 * MIB
    monkeypatch.setattr(resource, "getrlimit", lambda _: (MIB, -1))
    assert _memory.memory_limit() == MIB
