"""Fit the weights of the absolute check across modalities, and score them with each pair left out.

python benchmarks/calibration_links.py

It prints `_WEIGHTS` of `scmrec.models.fused._check`: a logistic regression of whether a part of the query is
of a type that was removed from the reference. Paired data have one composition on both sides, which real
samples do not, so each case is also run with the query's types thinned at random.
"""

import warnings
from unittest import mock

import accuracy
import numpy as np
import pandas as pd
from common import print_table
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from scmrec.models.fused import _check

# The states of one cell line are no types, and 40 cells have no parts.
CASES = r"^(pair|a type missing from the reference) across modalities \| (?!scicar|pbmc_multiome)"
SIGNS = ["correlation", "distance", "crowding"]
# The prior odds that a cell is of a type which the reference lacks.
NEW = 0.05


def signs_of(case, is_thinned, rng):
    """The signs of each part of the query, and the shares of its cells that are new and that are known."""
    query, reference, options = case.build(rng)
    if is_thinned:
        codes, names = query.obs[case.column].factorize()
        query = query[rng.random(query.n_obs) < rng.uniform(0.2, 1, len(names))[codes]]
    with mock.patch.object(_check, "part_signs", wraps=_check.part_signs) as spy:
        obs = accuracy.align(query, reference, options, case, 0)[0]
    pairing, match = spy.call_args.args
    truth = np.asarray(query.obs[case.column], str)[obs["match"].notna()][pairing.x.sample.rows]
    table = pd.DataFrame(_check.part_signs(pairing, match), columns=SIGNS)
    for name, cells in (("new", truth == case.name), ("known", np.isin(truth, reference.obs[case.column]))):
        shares = np.concatenate([np.bincount(trial.members, cells) for trial in pairing.query_parts])
        table[name] = shares / (shares.sum() or 1)
    return table.assign(pair=case.pair.removesuffix(" swapped"), case=f"{case.pair} {case.name} {is_thinned}")


def stacked(table):
    """Each part twice: its signs, whether the row is of its new cells, and their weight."""
    weights = np.r_[NEW * table["new"] / table["new"].sum(), table["known"] / table["known"].sum()]
    return np.vstack([table[SIGNS]] * 2), np.repeat([1, 0], len(table)), 1000 * weights


def fit(table):
    return LogisticRegression().fit(*stacked(table))


def scores(table):
    removed = [own for _, own in table.groupby("case") if own["new"].any()]
    areas = [
        roc_auc_score(stacked(t)[1], np.tile(t["doubt"], 2), sample_weight=stacked(t)[2]) for t in removed
    ]
    return {
        "new: agreement": 1 - np.average(table["doubt"], weights=table["new"]),
        "known: agreement": 1 - np.average(table["doubt"], weights=table["known"]),
        "new: AUROC": np.mean(areas),
    }


def predicted(table, model):
    return table.assign(doubt=model.predict_proba(table[SIGNS].to_numpy())[:, 1])


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    generator, cases = np.random.default_rng(0), accuracy.chosen(True, CASES)
    parts = pd.concat([signs_of(case, thinned, generator) for case in cases for thinned in (False, True)])
    model = fit(parts)
    print(_check.__name__, np.r_[model.coef_[0], model.intercept_].round(2))
    left_out = [predicted(own, fit(parts[parts["pair"] != name])) for name, own in parts.groupby("pair")]
    rows = {"all pairs": predicted(parts, model), "the other pairs": pd.concat(left_out)}
    print_table([{"fitted on": name, **scores(table)} for name, table in rows.items()])
