"""Fit the weights behind the agreement and the confidence, and score them with each group of data left out.

python benchmarks/calibration.py

It prints the three `_WEIGHTS` of the package. The agreement is fitted to be near 0 for the cells of a type
that was removed from the reference, and near 1 for cells whose label is right. The confidence is then fitted,
by its Brier score, to the cells whose type the reference has.
"""

import warnings
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from multiprocessing import get_context
from unittest import mock

import accuracy
import numpy as np
import pandas as pd
from common import calibration_error, print_table
from scipy.optimize import minimize
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from scmrec.models.batch import _check, _model
from scmrec.transfer import _confidence, _novelty, _pools

CASES = (
    r"^(?!.*(across|geometry))(pair|coarse|30 cells|skewed|a (rarer )?type missing from the reference"
    r"|one type alone|balance=1|merged|zero_padded|pseudobulk|denoised)"
)
MARKERS, GEOMETRY, VOTES = (
    ["deficit", "lacking"],
    ["offset", "gap", "crowding"],
    ["own", "round trip", "nearby"],
)
# How much the cells of new types, of whole pairs and of all other cases count.
NEW, WHOLE, OTHER = 1.0, 6.0, 1.5
CELLS = 1500


def signs_of(index):
    """The package's signs for some cells of one case, and whether their labels are right."""
    case, seen = accuracy.chosen(True, CASES)[index], {}
    query, reference, options = case.build(np.random.default_rng(0))

    def spy(owner, name):
        def call(*arguments):
            result = original(*arguments)
            seen.setdefault(name, []).append(result)
            return result

        original = getattr(owner, name)
        return mock.patch.object(owner, name, call)

    spied = (
        (_check, "marker_signs"),
        (_model, "fit_genes"),
        (_model, "counted_cells"),
        (_novelty, "geometric_signs"),
    )
    with ExitStack() as stack:
        for each in (*spied, (_pools.Pools, "stand_ins"), (_confidence, "vote_signs")):
            stack.enter_context(spy(*each))
        obs = accuracy.align(query, reference, options, case, 0)[0]
    truth, known = (np.asarray(side.obs[case.column], str) for side in (query, reference))
    table = pd.DataFrame(seen["vote_signs"][0], columns=VOTES)
    table[GEOMETRY] = seen["geometric_signs"][0][seen["stand_ins"][0]]
    table[MARKERS] = np.nan
    if "marker_signs" in seen:
        rows = np.flatnonzero(obs["match"].notna())[seen["counted_cells"][-1]]
        table.loc[rows, MARKERS] = seen["marker_signs"][-1][seen["fit_genes"][0].clusters]
    table["right"], table["known"] = np.asarray(obs["label"], str) == truth, np.isin(truth, known)
    table["new"] = (truth == case.name) & ~table["known"]
    table = table[(table["known"] | table["new"]) & obs["match"].notna().to_numpy()]
    return table.sample(min(len(table), CELLS), random_state=0).assign(
        case=index, kind=case.kind, group=case.group
    )


def factor(table, signs, weights):
    """A logistic function of the signs, and its gradient's factor. It is 1 where they are missing."""
    values = np.column_stack([table[signs], np.ones(len(table))])
    return np.nan_to_num(expit(values @ weights), nan=1), np.nan_to_num(values)


def agreement(table, weights):
    return factor(table, MARKERS, -weights[:3])[0] * factor(table, GEOMETRY, -weights[3:])[0]


def fit(table, start):
    """`(the agreement's weights, the vote's)`."""
    masses = 1 / table.groupby(["case", "new"])["right"].transform("size").to_numpy()
    whole = (table["kind"] == "pair").to_numpy()
    for cells, total in ((table["new"], NEW), (whole, WHOLE), (~whole & ~table["new"], OTHER)):
        masses[cells] *= total / masses[cells].sum()
    signed = np.where(table["new"], masses, -masses * table["right"])
    ridge = 3e-4 * np.r_[np.ones(len(MARKERS)), 0, np.ones(len(GEOMETRY)), 0]

    def errors(weights):
        (a, x), (b, y) = factor(table, MARKERS, -weights[:3]), factor(table, GEOMETRY, -weights[3:])
        slopes = -np.r_[(signed * a * b * (1 - a)) @ x, (signed * a * b * (1 - b)) @ y]
        return signed @ (a * b) + ridge @ weights**2, slopes + 2 * ridge * weights

    # Unbounded, the fit may give the markers up, which alone find a new type that is most of the query.
    bounds = [(2.8, None), (4.5, None), (-12.8, None)] + [(None, None)] * (len(GEOMETRY) + 1)
    first = minimize(errors, start[0], jac=True, method="L-BFGS-B", bounds=bounds).x
    trust, masses = agreement(table, first), masses * table["known"].to_numpy()

    def brier(weights):
        return (
            100 * masses @ (trust * expit(table[VOTES].to_numpy() @ weights) - table["right"].to_numpy()) ** 2
        )

    # The score is nearly flat in these weights, so each vote keeps a say.
    whole_vote = {"type": "eq", "fun": lambda weights: weights.sum() - 1}
    return first, minimize(brier, start[1], bounds=[(0.15, 1)] * len(VOTES), constraints=whole_vote).x


def scores(table):
    known = table[table["known"] & (table["kind"] == "pair")].groupby("case")
    errors = pd.Series([calibration_error(each["right"], each["confidence"].to_numpy()) for _, each in known])
    removed = [each for _, each in table.groupby("case") if 0 < each["new"].mean() < 1]
    return {
        "ECE": errors.mean(),
        "worst ECE": errors.max(),
        "new: confidence": pd.Series([each["confidence"][each["new"]].mean() for each in removed]).mean(),
        "new: AUROC": pd.Series([roc_auc_score(each["new"], -each["agreement"]) for each in removed]).mean(),
    }


def predicted(table, weights):
    trust = agreement(table, weights[0])
    return table.assign(agreement=trust, confidence=trust * expit(table[VOTES].to_numpy() @ weights[1]))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with ProcessPoolExecutor(2, get_context("spawn")) as pool:
        cells = pd.concat(pool.map(signs_of, range(len(accuracy.chosen(True, CASES)))), ignore_index=True)
    fitted = fit(
        cells,
        (np.r_[_check._WEIGHTS, _novelty._WEIGHTS], np.array(_confidence._WEIGHTS)),
    )
    for module, values in ((_check, fitted[0][:3]), (_novelty, fitted[0][3:]), (_confidence, fitted[1])):
        print(module.__name__, values.round(2))
    left_out = [
        predicted(own, fit(cells[cells["group"] != name], fitted)) for name, own in cells.groupby("group")
    ]
    rows = {"all groups": predicted(cells, fitted), "the other groups": pd.concat(left_out)}
    print_table([{"fitted on": name, **scores(table)} for name, table in rows.items()])
