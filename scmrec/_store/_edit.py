"""Changing the user's objects: only keys that the package wrote, and all of them or none."""

import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, Literal, TypeAlias

from anndata import AnnData, ImplicitModificationWarning

from scmrec._checks import require_key
from scmrec._store._keys import FORMAT, FROZEN

Slot: TypeAlias = Literal["obs", "obsm", "uns"]
_SLOTS: tuple[Slot, ...] = ("obs", "obsm", "uns")


def check_cells(adata: AnnData, name: str = "adata") -> None:
    """Refuse anything but an AnnData object that has cells."""
    if not isinstance(adata, AnnData):
        cure = 'one modality, such as mdata["rna"]' if hasattr(adata, "mod") else "an AnnData object"
        raise TypeError(f"{name} is a {type(adata).__name__}. Give {cure}.")
    if adata.n_obs == 0:
        raise ValueError(f"{name} has no cells. Check the filter that made it.")


def read_layer(adata: AnnData, side: str, layer: str | None, advice: str = "") -> tuple[Any, str]:
    """`X` or a layer, and what errors should call it."""
    if layer is not None:
        require_key(layer, [name for name in adata.layers if name is not None], f"{side}.layers", advice)
        return adata.layers[layer], f"{side}.layers[{layer!r}]"
    if (matrix := adata.X) is None:
        raise ValueError(f"{side}.X is None. Name the layer that holds the values with layer=.")
    return matrix, f"{side}.X"


def check_pair(query: AnnData, reference: AnnData) -> None:
    """Refuse anything but two different AnnData objects that have cells."""
    check_cells(query, "The query")
    check_cells(reference, "The reference")
    if query is reference:
        raise ValueError("The query and the reference are one object. Give a .copy() as one of them.")


def copy_pair(query: AnnData, reference: AnnData) -> tuple[AnnData, AnnData]:
    """Copies of both objects; of a backed one, in memory."""
    with quietly():
        first, second = (a.to_memory(copy=True) if a.isbacked else a.copy() for a in (query, reference))
    return first, second


def read_record(adata: AnnData, name: str) -> Mapping[str, Any] | None:
    """The package's entry in `uns`; None if there is none, or if it is the user's own."""
    record = adata.uns.get(name)
    if not isinstance(record, Mapping) or not {"format", "written"} <= record.keys():
        return None
    if record["format"] > FORMAT:
        raise ValueError(
            f"uns[{name!r}] has format {record['format']}, and this scmrec reads up to {FORMAT}. "
            "Upgrade scmrec."
        )
    return record


def obs_frame(adata: AnnData) -> Any:
    """`obs` as a DataFrame, also for an object that was read lazily."""
    return adata.obs.to_memory() if hasattr(adata.obs, "to_memory") else adata.obs


class Edit:
    """Pending changes to one object, under one record in `uns` that lists what it has written.

    A `fresh` edit replaces the record and deletes all that it listed; another one adds to it.
    """

    def __init__(self, adata: AnnData, side: str, name: str, *, fresh: bool = True) -> None:
        if adata.is_view and adata.isbacked:
            raise ValueError(
                f"The {side} is a view of a backed object, which cannot hold results. "
                "Load the view with .to_memory(), or give the whole object."
            )
        record = read_record(adata, name)
        if record is None and name in adata.uns:
            raise _taken(side, "uns", name)
        self.adata, self.side, self.name = adata, side, name
        #: The record's fields, to fill in.
        self.fields: dict[str, Any] = {} if fresh or record is None else dict(record)
        self._owned = {slot: dict(record["written"][slot]) if record else {} for slot in _SLOTS}
        self._written = {slot: {} if fresh else dict(self._owned[slot]) for slot in _SLOTS}
        self._values: dict[tuple[Slot, str], Any] = {}

    def claim(self, slot: Slot, name: str, source: str = "") -> None:
        """Reserve a key for what comes from `source`, or refuse because something else has it."""
        if self._written[slot].get(name, source) != source:
            raise ValueError(
                f"{source!r} and {self._written[slot][name]!r} would both be stored as "
                f"{self.side}.{slot}[{name!r}]. Rename one of them in the reference."
            )
        if name not in self._owned[slot] and name in getattr(self.adata, slot):
            if (frozen := read_record(self.adata, FROZEN)) and name in frozen["written"][slot]:
                raise ValueError(
                    f"{self.side}.{slot}[{name!r}] belongs to a frozen reference, and never changes. Give "
                    "that object as the reference, which goes second, or choose a prefix with key_added=."
                )
            raise _taken(self.side, slot, name)
        self._written[slot][name] = source

    def put(self, slot: Slot, name: str, value: Any, source: str = "") -> None:
        """Store a value when the edit is committed."""
        self.claim(slot, name, source)
        self._values[slot, name] = value

    def adopt(self, slot: Slot, name: str, source: str) -> None:
        """Take over a key whoever wrote it, and delete its value unless a new one is put."""
        self._owned[slot][name] = self._written[slot][name] = source
        self._values[slot, name] = None

    def forget(self, source: str) -> None:
        """Delete all that came from `source`."""
        for slot in _SLOTS:
            self._written[slot] = {k: v for k, v in self._written[slot].items() if v != source}

    def changes(self) -> dict[tuple[Slot, str], Any]:
        """The new value of each key that changes; None deletes it."""
        stale = {(s, name): None for s in _SLOTS for name in self._owned[s] if name not in self._written[s]}
        record = {**self.fields, "format": FORMAT, "written": self._written}
        return {**stale, **self._values, ("uns", self.name): record}


def commit(*edits: Edit) -> None:
    """Apply the edits. After an error or an interrupt, the objects hold what they held before."""
    undo: list[tuple[AnnData, Slot, str, Any]] = []
    with quietly():
        try:
            for edit in edits:
                _detach(edit.adata)
                for (slot, name), value in edit.changes().items():
                    undo.append((edit.adata, slot, name, getattr(edit.adata, slot).get(name)))
                    _set(edit.adata, slot, name, value)
        except BaseException:
            for step in reversed(undo):
                _set(*step)
            raise


def _detach(adata: AnnData) -> None:
    """Make a view an object of its own, so that its parent stays as it is, and load a lazy `obs`."""
    if adata.is_view:
        adata.uns = dict(adata.uns)
    if hasattr(adata.obs, "to_memory"):
        adata.obs = obs_frame(adata)


@contextmanager
def quietly() -> Iterator[None]:
    """Silence AnnData on what is meant, or was told before: a view is detached, or names repeat."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ImplicitModificationWarning)
        warnings.filterwarnings("ignore", ".* names are not unique")
        yield


def _set(adata: AnnData, slot: Slot, name: str, value: Any) -> None:
    if value is not None:
        getattr(adata, slot)[name] = value
    elif name in getattr(adata, slot):
        del getattr(adata, slot)[name]


def _taken(side: str, slot: str, name: str) -> ValueError:
    return ValueError(
        f"{side}.{slot}[{name!r}] exists, and scmrec has no record of writing it, so it will not be "
        "overwritten. Delete or rename it, or choose another prefix with key_added=. After anndata.concat, "
        "which drops that record, this holds for every key of the earlier result."
    )
