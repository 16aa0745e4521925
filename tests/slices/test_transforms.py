"""That the true transform is found, and that a doubtful one is told."""

from itertools import pairwise

import anndata
import numpy as np
import pytest
from scipy.spatial import KDTree
from scipy.spatial.distance import pdist
from scipy.spatial.transform import Rotation

from scmrec import AlignmentWarning, tl
from scmrec.datasets import simulated_slices


def test_a_rigid_transform_is_right_and_keeps_all_distances(registered, error):
    query, _ = registered
    assert error(query) < 0.015
    np.testing.assert_allclose(pdist(query.obsm["mrec_registered"][:50]), pdist(query.obsm["spatial"][:50]))
    assert query.uns["mrec"]["stability"] > 0.95


@pytest.mark.parametrize(
    "options",
    [{"overlap": 0.35}, {"n_types": 3}, {"n_genes": 15}, {"n_dims": 3}],
    ids=lambda options: next(iter(options)),
)
def test_other_tissues_are_registered(options, error):
    query, reference = simulated_slices(**{"n_genes": 150} | options, rng=1)
    tl.mrec_register(query, reference)
    assert error(query) < 0.02


def test_the_fine_levels_place_a_cell_to_within_the_spacing(error):
    query, reference = simulated_slices(20_000, 20_000, n_genes=60, overlap=0.4)
    tl.mrec_register(query, reference)
    assert error(query) * 4000 < 20


@pytest.mark.parametrize("small_side", [0, 1])
def test_a_small_field_of_view_is_found_in_a_whole_section(small_side, error):
    sides = list(simulated_slices(8000, 8000, n_genes=100, n_types=12, overlap=1, rng=2))
    positions = sides[small_side].obsm["spatial" if small_side else "true_spatial"]
    sides[small_side] = sides[small_side][np.linalg.norm(positions - [900, 0], axis=1) < 1000].copy()
    tl.mrec_register(*sides)
    assert error(sides[0]) < 0.02


def test_spots_on_half_of_the_genes_are_registered_to_cells(error):
    cells, reference = simulated_slices(12_000, 3000, n_genes=200)
    _, spots = np.unique(np.round(cells.obsm["spatial"] / 180), axis=0, return_inverse=True)
    pooling = np.equal.outer(np.arange(spots.max() + 1), spots.ravel()).astype(np.float32)
    query = anndata.AnnData((cells.X.T @ pooling.T).T, var=cells.var)[:, ::-2].copy()
    for name in ("spatial", "true_spatial"):
        query.obsm[name] = pooling @ cells.obsm[name] / pooling.sum(axis=1, keepdims=True)
    tl.mrec_register(query, reference)
    assert error(query) < 0.02


def waves(rng, start=0.0):
    """Positions in a strip, and values that are the cosines and sines of four waves."""
    positions = rng.random((3000, 2)) * [1.5, 1] + [start, 0]
    angles = positions @ np.array([[9, 5, 11, 3], [2, -8, 6, 10]])
    return positions, np.c_[np.cos(angles), np.sin(angles)]


def misplacement(rng, query, reference, **options):
    """Register two pairs of positions and values in one frame, after adding noise."""
    query, reference = (
        anndata.AnnData(values + rng.normal(0, 0.3, values.shape), obsm={"spatial": positions})
        for positions, values in (query, reference)
    )
    tl.mrec_register(query, reference, use_rep="X", mirror=False, **options)
    return np.linalg.norm(query.obsm["mrec_registered"] - query.obsm["spatial"], axis=1).mean()


def test_the_strongest_pattern_wins_where_a_faint_one_has_drifted():
    rng, gains = np.random.default_rng(0), np.array([5, 5, 1, 1] * 2)
    (x, f), (y, g) = waves(rng), waves(rng)
    drifted = (x + np.array([0.05, 0])) @ np.array([[11, 3], [6, 10]])
    f[:, [2, 3, 6, 7]] = np.c_[np.cos(drifted), np.sin(drifted)]
    assert misplacement(rng, (x, f * gains), (y, g * gains)) < 0.01


def test_tissue_that_only_the_query_has_does_not_shift_it():
    rng, gains = np.random.default_rng(0), np.array([2, 1.8, 1.6, 1.4, 1, 0.9, 0.8, 0.7])
    (x, f), (y, g) = waves(rng, 0.7), waves(rng)
    f, beyond = f * gains, x[:, 0] > 1.55
    f[beyond] = 2.5 * np.tile(f[beyond, 4:], 2)
    assert misplacement(rng, (x, f), (y, g * gains)) < 0.01


def test_a_strong_batch_effect_is_not_taken_for_another_tissue(error):
    query, reference = simulated_slices(batch_effect=1.5, overlap=0.5, rng=16)
    tl.mrec_register(query, reference)
    assert error(query) < 0.02
    assert query.uns["mrec"]["notes"]["evidence"] > 1


def test_other_units_need_the_similarity_transform(pair, error):
    query, reference = pair
    query.obsm["spatial"] = query.obsm["spatial"] / 300
    with pytest.warns(AlignmentWarning, match='unrelated.*transform="similarity"'):
        tl.mrec_register(query, reference)
    tl.mrec_register(query, reference, transform="similarity")
    assert error(query) < 0.02
    assert query.uns["mrec"]["notes"]["scale"] == pytest.approx(300, rel=0.03)


def test_a_warp_is_undone_and_stored(error, tmp_path):
    query, reference = simulated_slices(4000, 4000, n_genes=120, warp=0.04, overlap=0.9)
    assert error(tl.mrec_register(query, reference, copy=True)[0]) > 0.03
    tl.mrec_register(query, reference, transform="smooth")
    assert error(query) < 0.015
    query.write_h5ad(tmp_path / "query.h5ad")
    moved = tl.mrec_transform_points(anndata.read_h5ad(tmp_path / "query.h5ad"), query.obsm["spatial"][:9])
    np.testing.assert_allclose(moved, query.obsm["mrec_registered"][:9])


def test_a_section_that_lies_face_down_is_mirrored_unless_that_is_ruled_out(pair, error):
    query, reference = pair
    query.obsm["spatial"] = query.obsm["spatial"] * [1, -1]
    tl.mrec_register(query, reference)
    assert error(query) < 0.015
    assert query.uns["mrec"]["notes"]["mirrored"]
    with pytest.warns(AlignmentWarning, match="unrelated"):
        tl.mrec_register(query, reference, mirror=False)
    assert np.linalg.det(query.uns["mrec"]["transform"]["matrix"]) > 0


@pytest.mark.parametrize("seed", range(3))
def test_a_symmetric_tissue_says_so_and_is_left_face_up(seed, error):
    query, reference = simulated_slices(n_genes=120, pattern="symmetric", rng=seed)
    with pytest.warns(AlignmentWarning, match="mirror image fits as well.*not mirrored"):
        tl.mrec_register(query, reference)
    assert error(query) < 0.015
    assert query.uns["mrec"]["stability"] < 0.3
    tl.mrec_register(query, reference, mirror=False)


def test_a_round_tissue_is_ambiguous():
    rng = np.random.default_rng(0)

    def section():
        positions = rng.uniform(-1, 1, (2000, 2))
        positions = positions[np.linalg.norm(positions, axis=1) < 1]
        rings = np.cos(np.outer(np.linalg.norm(positions, axis=1), [3, 6, 9, 12]))
        return anndata.AnnData(rings + rng.normal(0, 0.3, rings.shape), obsm={"spatial": positions})

    with pytest.warns(AlignmentWarning, match="ambiguous"):
        tl.mrec_register(section(), section(), use_rep="X", mirror=False)


@pytest.mark.parametrize("n_cells", [40, 2000])
def test_unrelated_slices_warn_and_no_cell_is_trusted(n_cells):
    query, reference = (simulated_slices(n_cells, n_cells, n_genes=120, rng=side)[side] for side in (0, 1))
    with pytest.warns(AlignmentWarning, match="unrelated"):
        tl.mrec_register(query, reference)
    assert query.obs["mrec_agreement"].max() < 0.5


@pytest.mark.parametrize("depth", [0, 10])
def test_a_thin_section_with_a_third_axis_is_registered_in_its_plane(pair, depth, error):
    query, reference = pair
    heights = np.random.default_rng(0).uniform(0, depth, (1500, 1))
    query.obsm["true_spatial"] = np.c_[query.obsm["true_spatial"], heights + 70]
    query.obsm["spatial"] = Rotation.from_rotvec([0.3, 0.2, 0]).apply(np.c_[query.obsm["spatial"], heights])
    reference.obsm["spatial"] = np.c_[reference.obsm["spatial"], heights + 70]
    tl.mrec_register(query, reference, mirror=False)
    assert error(query) < 0.015
    np.testing.assert_allclose(query.obsm["mrec_registered"][:, 2:], heights + 70, atol=2)


def test_strays_and_a_far_origin_do_not_matter(pair, error):
    query, reference = pair
    query.obsm["spatial"][:3] = [[1e8, 0], [0, -1e7], [1e6, 1e6]]
    reference.obsm["spatial"][0] = 1e8
    reference.obsm["spatial"] += 1e9
    query.obsm["true_spatial"] += 1e9
    tl.mrec_register(query, reference, labels="region")
    assert error(query) < 0.015
    assert (query.obs["mrec_agreement"].iloc[:3] == 0).all()
    assert (query.obs["mrec_region"] == query.obs["region"])[query.obs["mrec_agreement"] > 0.5].mean() > 0.7


def test_neighbouring_sections_of_cortex_get_each_other_s_layers(data_folder):
    cells, scores = anndata.read_h5ad(data_folder / "slices/dlpfc_visium/data.h5ad"), []
    cells.uns = {}
    for first, second in pairwise(sorted(set(cells.obs["batch"]))):
        query, reference = (cells[cells.obs["batch"] == name].copy() for name in (first, second))
        truth = query.obs.pop("cell_type").to_numpy()
        query.obsm["spatial"] = query.obsm["spatial"] @ np.array([[0.6, 0.8], [-0.8, 0.6]])
        tl.mrec_register(query, reference)
        nearest = KDTree(reference.obsm["spatial"]).query(query.obsm["mrec_registered"])[1]
        scores.append(np.mean(reference.obs["cell_type"].to_numpy()[nearest] == truth))
    assert np.mean(scores) >= 0.76
