"""Print pip constraints that hold each dependency of pyproject.toml to its lower bound."""

import tomllib
from pathlib import Path

project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
for group in (project["dependencies"], *project["optional-dependencies"].values()):
    for name, _, bound in (requirement.partition(">=") for requirement in group):
        if bound:
            print(f"{name.partition('[')[0]}=={bound}")
