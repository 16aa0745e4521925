"""The target within an antibody's name, as vendors and pipelines write it."""

import re

import pandas as pd

from scmrec.features.detect._antigens import antigens, plain

_METAL = "(?:Y|Pd|Cd|In|La|Ce|Pr|Nd|Sm|Eu|Gd|Tb|Dy|Ho|Er|Tm|Yb|Lu|Ir|Pt|Bi)"
# Words that name no target: the product line and its barcode, the host, a metal's isotope, a pipeline's mark.
_TAG = re.compile(
    r"(?i:total(?:seq)?[a-d]?|[a-d]\d{4}|a[hm][sm]\d{4}|pabo|abseq|adt|prot|protein|anti|antibody|recombinant"
    r"|human|mouse|rat|(?:hu|ms|rt)+|di)"
    rf"|X?(?:89|[12]\d\d){_METAL}(?:Di)?|(?!Cd){_METAL}(?:89|[12]\d\d)(?:Di)?"
)
# Isotopes of cadmium, unless no other word is left to be the target.
_CADMIUM = re.compile(r"Cd1(?:06|1[0-6])(?:Di)?")
_WORD = re.compile(r"[^\W_]+")
_GLUED_TAG = re.compile(r"(?i)totalseq(?:[\W_]?[a-d](?:\d{4})?(?![a-z\d]))?|^ab[\W_]")
# Other names of the target follow in brackets, or in the next of BD's fields.
_SYNONYM = re.compile(r"[(|]")
_CD = re.compile(r"cd\d+[a-z]*\d?", re.IGNORECASE)
_CONTROL = re.compile("isotype|control|ctrl", re.IGNORECASE)
# Symbols that are the usual names of antibodies too.
_EITHER = re.compile(
    r"c[cx]+r|cd(?!3[deg]$)|tlr|clec|siglec|kir|ctla4|lag3|icos|btla|epcam|fas|klr|mki67|gzmb"
)


def readings(antibody: str) -> list[str]:
    """What the target may be called, the likeliest first: all the words, and then fewer and fewer of them.

    A clone, a dye or a number that makes the name unique follows the target, so it is dropped in turn.
    """
    found: list[str] = []
    for part in () if _CONTROL.search(antibody) else _SYNONYM.split(antibody):
        words = _words(part)
        # "CD4.1" is a second CD4, not CD41.
        if len(words) > 1 and re.fullmatch(r"(?i)cd\d+", words[0]) and words[1][0].isdigit():
            words = words[:1]
        found += ["-".join(words[:n]) for n in range(len(words), 0, -1)]
    return found


def comparable_names(own: pd.Index, other: pd.Index) -> list[pd.Index]:
    """Two more lists of names for a panel that meets another: without tags, and by target."""
    known = {_target(name, set()) for name in other}
    bare = [plain("".join(_words(name))) or name for name in own]
    return [pd.Index(names, dtype=object) for names in (bare, [_target(name, known) for name in own])]


def are_genes(names: pd.Index) -> bool:
    """Whether a panel rich in CD names says NCAM1 and CD3D more often than CD56 and CD3."""
    keys, table = {plain(name) for name in names}, antigens()
    symbols = {plain(gene) for genes in table.values() for gene in genes}
    n_symbols = sum(not _EITHER.match(key) for key in (keys & symbols) - (table.keys() - symbols))
    return n_symbols > max(1, len((keys & table.keys()) - symbols))


def _words(name: str) -> list[str]:
    words = [word for word in _WORD.findall(_GLUED_TAG.sub(" ", name)) if not _TAG.fullmatch(word)]
    return [word for word in words if not _CADMIUM.fullmatch(word)] or words


def _target(antibody: str, known: set[str]) -> str:
    """One name for all spellings: CD197 and CCR7 both give the gene's."""
    options, table = [plain(reading) for reading in readings(antibody)], antigens()
    for option in options:
        if option in table:
            return plain(table[option][0]) if table[option] else option
        if option in known or _CD.fullmatch(option):
            return option
    return options[0] if options else antibody
