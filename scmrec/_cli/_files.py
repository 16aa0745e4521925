"""Outputs that appear whole or not at all, and never in place of an input."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from shutil import copymode
from tempfile import TemporaryDirectory

from scmrec._cli._options import OUTPUTS, flag


class WriteError(OSError):
    """An output could not be written to its end."""


@contextmanager
def staged(options: Mapping[str, Path | None], inputs: Sequence[Path]) -> Iterator[dict[str, Path]]:
    """Check the outputs that `options` name, and yield a draft's path for each.

    The drafts lie beside their targets and are renamed onto them only if the block ends without error.
    """
    for source in inputs:
        if not source.exists():
            raise FileNotFoundError(f"{source} does not exist.")
    asked = {option: given for option in OUTPUTS if (given := options.get(option)) is not None}
    targets: dict[str, Path] = {}
    for option, path in asked.items():
        targets[option] = _checked_target(option, path, inputs, list(targets.values()))
    with ExitStack() as stack:
        drafts = {
            option: Path(
                stack.enter_context(_folder_beside(target)), asked[option].stem + asked[option].suffix.lower()
            )
            for option, target in targets.items()
        }
        yield drafts
        # The main output comes last, so that a pipeline which sees it can rely on the others.
        for option, target in reversed(targets.items()):
            if target.exists():
                copymode(target, drafts[option])
            drafts[option].replace(target)


def _checked_target(option: str, path: Path, inputs: Sequence[Path], taken: Sequence[Path]) -> Path:
    target, named = path.resolve(), f"{flag(option)} {path}"
    for source in inputs:
        if any(place.exists() and place.samefile(source) for place in (target, *target.parents)):
            raise ValueError(f"{named} would change the input {source}. Choose another path.")
    if target in taken:
        raise ValueError(f"{named} is also the path of another output. Give each its own.")
    if target.exists() and not target.is_file():
        raise ValueError(f"{named} is a folder or a device. Name a file.")
    # A rename needs no right to the file that it replaces, and root has every right.
    if target.exists() and not (os.access(target, os.W_OK) and target.stat().st_mode & 0o222):
        raise PermissionError(f"{named} is write-protected. Choose another path, or make it writable.")
    if path.suffix.lower() not in (suffixes := OUTPUTS[option][0]):
        raise ValueError(f"{named} must end in {' or '.join(suffixes)}.")
    return target


def _folder_beside(target: Path) -> TemporaryDirectory[str]:
    try:
        return TemporaryDirectory(prefix=".scmrec-", dir=target.parent)
    except OSError as error:
        raise OSError(f"Cannot write to the folder {target.parent}: {error.strerror}.") from error
