"""A cluster of processes on loopback gives the local result, also when one of them dies."""

import os
from pathlib import Path

import dask.array as da
import numpy as np
import pytest
from anndata import AnnData
from distributed import Client, LocalCluster
from scipy import sparse

import scmrec
from scmrec.features.io import _source

# A cluster leaves sockets and loops for the garbage collector.
pytestmark = pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::DeprecationWarning:distributed")
# Any free port, so that two runs of the tests can share a machine.
LOOPBACK = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}


def labelled(query, reference):
    scmrec.pp.mrec_prepare(query, reference)
    scmrec.tl.mrec_align(query, reference, labels="cell_type")
    return query.obsm["mrec_prepared"], query.obs["mrec_cell_type"].to_numpy()


def lazy(cells, matrix):
    return AnnData(matrix, cells.obs, cells.var)


def test_cluster_gives_the_local_result(tmp_path, monkeypatch):
    monkeypatch.setattr(_source, "_SAMPLE_ROWS", 200)
    query, reference = scmrec.datasets.simulated_rna(600, 400, n_genes=400)
    expected = labelled(query.copy(), reference.copy())
    died = str(tmp_path / "died")

    def die_once(chunk, block_id=None):
        if block_id == (3, 0) and not Path(died).exists():
            Path(died).write_text(str(os.getpid()))
            os._exit(1)
        return chunk

    ours, theirs = (
        da.from_array(sparse.csr_matrix(side.X), chunks=(100, -1), asarray=False)
        for side in (query, reference)
    )
    with LocalCluster(**LOOPBACK) as cluster, Client(cluster):
        fatal = lazy(query, ours.map_blocks(die_once, meta=ours._meta))
        results = [
            labelled(fatal, reference.copy()),
            labelled(query.copy(), lazy(reference, theirs.persist())),
        ]
    assert int(Path(died).read_text()) != os.getpid()
    for coordinates, labels in results:
        np.testing.assert_allclose(coordinates, expected[0], atol=1e-3)
        assert np.mean(labels == expected[1]) >= 0.99


def test_sub_problems_and_searches_run_on_the_workers(tmp_path):
    query, reference = scmrec.datasets.three_gaussians(4000)
    options = {"use_rep": "X", "mode": "wasserstein", "labels": "cell_type", "leaf_size": 200}
    grid, caller, died = {"n_clusters": [4, 8]}, os.getpid(), tmp_path / "died"
    table = scmrec.tl.mrec_search(query, reference, grid=grid, **options)
    scmrec.tl.mrec_align(query, reference, n_clusters=4, **options)
    expected = query.obsm["mrec_coupling"]

    def fatal(problem):
        if os.getpid() != caller and not died.exists():
            died.touch()
            os._exit(1)
        return scmrec.matchers.sinkhorn(problem)

    def only_remote(problem):
        assert os.getpid() != caller
        return scmrec.matchers.sinkhorn(problem)

    fatal.batched = only_remote.batched = True
    with LocalCluster(**LOOPBACK) as cluster, Client(cluster):
        scmrec.tl.mrec_align(query, reference, n_clusters=4, matcher=fatal, **options)
        assert died.exists()
        assert abs(query.obsm["mrec_coupling"] - expected).sum() < 1e-4
        remote = scmrec.tl.mrec_search(query, reference, grid=grid, matcher=only_remote, **options)
    np.testing.assert_allclose(remote["distortion"], table["distortion"], rtol=1e-4)


def test_a_call_inside_a_task_does_not_wait_for_the_thread_that_it_holds():
    pair = scmrec.datasets.simulated_rna(100, 100, n_genes=400)
    # A worker in this process sees this process's client.
    in_process = {"n_workers": 1, "processes": False, "protocol": "tcp://"}
    with LocalCluster(**LOOPBACK | in_process) as cluster, Client(cluster) as client:
        query, _ = client.submit(scmrec.pp.mrec_prepare, *pair, copy=True).result(timeout=60)
    np.testing.assert_allclose(query.obsm["mrec_prepared"], labelled(*pair)[0], atol=1e-4)
