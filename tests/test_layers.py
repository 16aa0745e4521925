import ast
import subprocess
import sys
from pathlib import Path

import pytest

import scmrec

PACKAGE = Path(scmrec.__file__).parent
LAYERS = [
    {"__init__", "__main__", "_cli", "_cells", "pp", "tl", "pl", "datasets"},
    {"_read"},
    {"_store"},
    {"features", "engine", "transfer", "manifold"},
    {"models"},
    {"recursion"},
    {"_inputs", "_joint", "_anchors"},
    {"partition", "matchers", "metrics"},
    {"geometry"},
    {"graph"},
    {"_linalg"},
    {"_blocks", "_rows", "_select", "_checks", "_libraries", "_memory", "_types"},
]
DEPTH = {name: depth for depth, layer in enumerate(LAYERS) for name in layer}
# Within a layer, these do not import each other.
APART = {*LAYERS[3], *LAYERS[7], "pp", "tl"}
MODULES = sorted(PACKAGE.rglob("*.py"))


def imported_by(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{path} has a relative import"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def home_of(path):
    return path.relative_to(PACKAGE).parts[0].removesuffix(".py")


def test_imports_run_down_the_layers():
    faults = []
    for path in MODULES:
        home = home_of(path)
        for name in imported_by(path):
            package, _, rest = name.partition(".")
            target = rest.partition(".")[0]
            if package != "scmrec" or target == home:
                continue
            depth = DEPTH.get(target, 0)
            if depth < DEPTH[home] or (depth == DEPTH[home] and {home, target} <= APART):
                faults.append(f"{path.relative_to(PACKAGE)} imports {name}")
    assert faults == []


def test_the_models_do_not_import_each_other():
    models = [path.name for path in (PACKAGE / "models").iterdir() if (path / "__init__.py").exists()]
    assert len(models) >= 3
    for path in (PACKAGE / "models").rglob("*.py"):
        used = {name.split(".")[2] for name in imported_by(path) if name.startswith("scmrec.models.")}
        assert used & set(models) <= {path.parent.name}, path


def test_the_recursion_holds_only_what_the_descent_needs():
    reached, waiting = set(), ["_descent"]
    while waiting:
        reached.add(module := waiting.pop())
        names = imported_by(PACKAGE / "recursion" / f"{module}.py")
        waiting += {name.split(".")[2] for name in names if name.startswith("scmrec.recursion.")} - reached
    assert reached == {path.stem for path in (PACKAGE / "recursion").glob("*.py")} - {"__init__"}


def test_only_the_top_layer_knows_anndata():
    knowing = {
        home_of(path)
        for path in MODULES
        if any(name.partition(".")[0] in ("anndata", "scanpy") for name in imported_by(path))
    }
    assert "tl" in knowing
    assert knowing <= set().union(*LAYERS[:3])


@pytest.mark.parametrize(
    ("code", "unwanted"),
    [
        ("import scmrec", {"numpy", "numba", "anndata"}),
        (
            "import scmrec; q, r = scmrec.datasets.simulated_rna(300, 300); scmrec.pp.mrec_prepare(q, r);"
            "scmrec.tl.mrec_align(q, r, labels='cell_type')",
            {"scanpy", "sklearn", "ot", "matplotlib", "bioframe", "cvxpy"},
        ),
    ],
    ids=["import", "align"],
)
def test_heavy_libraries_load_only_when_needed(code, unwanted):
    script = f"{code}; import sys; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert "scmrec" in loaded.split()
    assert not unwanted & set(loaded.split())
