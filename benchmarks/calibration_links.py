"""Fit the weights of the absolute check across modalities, and score them with each pair left out.

python benchmarks/calibration_links.py

It prints `_WEIGHTS` of `scmrec.models.fused._check`: the agreement is fitted to be near 0 for a type that was
removed from the reference, and else near 1. Paired data have one composition on both sides, which real
samples do not, so each case is also run with the query's types thinned at random.
"""

import warnings
from unittest import mock

import accuracy
import numpy as np
import pandas as pd
from common import print_table
from scipy.optimize import minimize
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from scmrec.models.fused import _check

# The states of one cell line are no types, and 40 cells have no parts.
CASES = r"^(pair|a type missing from the reference) across modalities \| (?!scicar|pbmc_multiome)"
SIGNS = ["correlation", "distance", "crowding"]
# How much the cells of removed types count beside all others.
NEW = 0.3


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


def doubt(table, weights):
    return expit(table[SIGNS].to_numpy() @ weights[:-1] + weights[-1])


def fit(table):
    signed = (table["known"] / table["known"].sum() - NEW * table["new"] / table["new"].sum()).to_numpy()
    # The score is nearly flat, and without bounds a fit on a few pairs would give some signs up.
    bounds = [(5, 8), (2.5, 4), (4, 6), (-9, -5)]
    return minimize(
        lambda weights: 100 * signed @ doubt(table, weights), np.mean(bounds, axis=1), bounds=bounds
    ).x


def scores(table):
    removed = [own for _, own in table.groupby("case") if own["new"].any()]
    areas = [
        roc_auc_score(
            np.repeat([1, 0], len(own)),
            np.tile(own["doubt"], 2),
            sample_weight=np.r_[own["new"], own["known"]],
        )
        for own in removed
    ]
    return {
        "new: agreement": 1 - np.average(table["doubt"], weights=table["new"]),
        "known: agreement": 1 - np.average(table["doubt"], weights=table["known"]),
        "new: AUROC": np.mean(areas),
    }


def predicted(table, weights):
    return table.assign(doubt=doubt(table, weights))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    generator, cases = np.random.default_rng(0), accuracy.chosen(True, CASES)
    parts = pd.concat([signs_of(case, thinned, generator) for case in cases for thinned in (False, True)])
    fitted = fit(parts)
    print(_check.__name__, fitted.round(1))
    left_out = [predicted(own, fit(parts[parts["pair"] != name])) for name, own in parts.groupby("pair")]
    rows = {"all pairs": predicted(parts, fitted), "the other pairs": pd.concat(left_out)}
    print_table([{"fitted on": name, **scores(table)} for name, table in rows.items()])
