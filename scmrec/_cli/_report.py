"""The report: one HTML page that needs no other file, no network and no script."""

from base64 import b64encode
from collections.abc import Iterator
from html import escape
from importlib.resources import files
from io import BytesIO
from pathlib import Path
from string import Template
from typing import Any

from anndata import AnnData

from scmrec import __version__, pl
from scmrec import _store as store
from scmrec._cli._summary import DOUBTFUL, HEADINGS, Summary, Tally
from scmrec.pl._transitions import MOST_GROUPS

_TITLES = {"sound": "Nothing speaks against this result", "mixed": "Usable in part", "doubted": "In doubt"}
_DPI = 150


def render_report(query: AnnData, reference: AnnData, summary: Summary) -> str:
    """The page. Every text that comes from the user's files is escaped."""
    facts = (f"<dt>{escape(name)}</dt><dd>{escape(fact)}</dd>" for name, fact in summary.facts.items())
    return Template(files(__package__).joinpath("report.html").read_text(encoding="utf-8")).substitute(
        title=escape(summary.title),
        headline=escape(summary.headline),
        facts="".join(facts),
        grade=summary.grade,
        judgement=_TITLES[summary.grade],
        verdict=escape(summary.verdict),
        doubts="".join(f"<li>{escape(doubt)}</li>" for doubt in summary.doubts),
        sections="\n".join(_sections(query, reference, summary)),
        version=__version__,
    )


def draw_matching(query: AnnData, reference: AnnData, summary: Summary) -> Any:
    """The axes of the matching, or of two registered slices, coloured by the first label."""
    color = summary.tallies[0].column if summary.tallies else None
    if _is_registered(query, summary):
        return _draw(pl.mrec_registration, query, reference, color=color, key=summary.key)[0]
    return _draw(pl.mrec_matching, query, reference, color=color, key=summary.key)


def save_figure(ax: Any, target: Path | BytesIO) -> None:
    """Save the figure of these axes, and free it."""
    import matplotlib.pyplot as plt

    try:
        ax.figure.savefig(target, dpi=_DPI, format="png" if isinstance(target, BytesIO) else None)
    finally:
        plt.close(ax.figure)


def _is_registered(query: AnnData, summary: Summary) -> bool:
    return "transform" in store.read_result(query, summary.key)


def _draw(plot: Any, *sides: AnnData, **options: Any) -> Any:
    import matplotlib

    # The command opens no window, whatever backend the user's settings name.
    matplotlib.use("agg")
    return plot(*sides, show=False, **options)


def _sections(query: AnnData, reference: AnnData, summary: Summary) -> Iterator[str]:
    key = summary.key
    yield "<h2>The matching</h2>"
    yield _figure(
        draw_matching(query, reference, summary),
        "The query over the paler reference, as given and as registered."
        if _is_registered(query, summary)
        else "Each line joins a query cell to its best match in the reference.",
    )
    for tally in summary.tallies:
        yield f"<h2>Labels: {escape(tally.column)}</h2>"
        yield _table(tally)
        if reference.obs[tally.column].nunique() < MOST_GROUPS:
            yield _figure(
                _draw(pl.mrec_confidence, query, labels=tally.column, key=key),
                "The confidence is the probability that a label is right. Check those whose box lies low.",
            )
            if store.sample_column(query, key) is not None:
                options = {"labels": tally.column, "min_confidence": DOUBTFUL, "key": key}
                yield _figure(
                    _draw(pl.mrec_composition, query, **options),
                    "Each sample's composition. A cell with a doubtful label counts as unassigned.",
                )
            groups = None if tally is summary.tallies[0] else (None, tally.column)
            yield _figure(
                _draw(pl.mrec_transitions, query, reference, groupby=groups, key=key),
                "The query's own clusters know nothing of the labels. Check a cluster that is split between "
                "unrelated labels.",
            )
    yield "<h2>Cells that the reference may lack</h2>"
    yield _figure(
        _draw(pl.mrec_matching, query, reference, color=store.label_key(key, "novelty"), n_lines=0, key=key),
        "A group of query cells with high novelty may be a type or a state that the reference does not have.",
    )
    if store.sample_column(query, key) is not None:
        yield _figure(
            _draw(pl.mrec_novelty, query, key=key),
            "Novel cells of one colour belong to one sample: a state of its own, or a fault of its run.",
        )


def _table(tally: Tally) -> str:
    head = "".join(f"<th>{title}</th>" for title in ("label", *HEADINGS))
    rows = ("<tr>" + "".join(f"<td>{escape(cell)}</td>" for cell in row) + "</tr>" for row in tally.rows)
    return f"<table><thead><tr>{head}</tr></thead><tbody>{''.join(rows)}</tbody></table>"


def _figure(ax: Any, caption: str) -> str:
    width = round(96 * ax.figure.get_figwidth())
    save_figure(ax, picture := BytesIO())
    source = f"data:image/png;base64,{b64encode(picture.getvalue()).decode()}"
    text = escape(caption)
    return (
        f'<figure><img src="{source}" width="{width}" alt="{text}"><figcaption>{text}</figcaption></figure>'
    )
