import json

import numpy as np
import pytest

from fieldsift.archive import SplitOptions, open_archive, split_samples
from fieldsift.packing.comparison import peers, study, trials
from fieldsift.packing.comparison.options import ComparisonOptions
from fieldsift.pipelines.compression_comparison import nodes
from fieldsift.reports.page import Callout, Table
from fieldsift.transfer.training import train_transfer
from tests.builders import build_dataset
from tests.transfer import planted
from tests.upscaling import tasks

OPTIONS = ComparisonOptions(bounds="2 10%", values=1500)


@pytest.fixture(scope="module")
def archive():
    land = np.zeros((8, 16), bool)
    land[:2, :5] = True
    return open_archive(build_dataset(("a", "b"), steps=40, gaps={"b": land}))


@pytest.fixture(scope="module")
def split(archive):
    return split_samples(archive, SplitOptions())


@pytest.fixture(scope="module")
def codecs(archive, split):
    """ZFP's process dies, as a native library's may; the others run in this one, for speed."""

    def run_peer(name, values, bounds):
        if name == "ZFP":
            raise trials.PeerError("it crashed with signal 11")
        return [trials.attempt_all(name, values, row) for row in bounds.tolist()]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(study, "run_peer", run_peer)
        return nodes.compare_codecs(archive, split, OPTIONS)


@pytest.mark.parametrize("name", [name for name, peer in peers.PEERS.items() if peer.bounded])
def test_each_peer_holds_its_bound_beside_gaps_and_pays_for_the_mask(name):
    values = build_dataset(("a",), steps=4, shape=(16, 16)).a.to_numpy() + 280
    whole = trials.best_attempt(name, values, 0.05)
    values[:, ::3, ::5] = np.nan
    outcome = trials.best_attempt(name, values, 0.05)
    np.testing.assert_allclose(outcome.restored, values, rtol=0, atol=0.05)
    assert whole.sizes < outcome.sizes < values.nbytes


def test_a_peer_runs_in_its_own_process_and_its_crash_is_caught(monkeypatch, tmp_path):
    values = build_dataset(("a",), steps=2).a.to_numpy()
    (outcome,) = trials.run_peer("SZ3", values[None], np.array([[0.1]]))
    assert outcome.sizes == trials.best_attempt("SZ3", values, 0.1).sizes

    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=":")
    (tmp_path / "pysz.py").write_text("import os, signal; os.kill(os.getpid(), signal.SIGKILL)")
    with pytest.raises(trials.PeerError, match="crashed with signal 9"):
        trials.run_peer("SZ3", values[None], np.array([[0.1]]))


def test_codecs_are_scored_on_the_test_split_by_decoding(archive, split, codecs):
    scores, maps = codecs
    assert scores["values"] == 5 * 2 * 8 * 16
    assert scores["period"][0] == archive.samples.label(split.test[0])
    assert scores["failures"] == {"ZFP": "it crashed with signal 11"}
    points = {(point["method"], point["bound"]): point for point in scores["points"]}
    for (_, bound), point in points.items():
        assert bound is None or 0 < point["rmse"] < point["worst"] <= bound / 100
    assert points[peers.LOSSLESS, None]["worst"] == 0
    assert points[study.OURS, 2]["bits"] > points[study.OURS, 10]["bits"]
    # Errors spread evenly within the bound have an RMSE of the bound over the root of three.
    assert points["rounding + JPEG XL", 2]["rmse"] == pytest.approx(0.02 / 3**0.5, rel=0.1)
    assert 0 < abs(maps[study.OURS][0]).max() <= 0.1 * scores["deviations"]["a"]


def test_the_page_advises_the_smallest_and_shows_the_failure(archive, split, codecs):
    models, model_maps = nodes.compare_models(archive, split, OPTIONS, None, None)
    scores = json.loads(json.dumps(codecs[0]))
    next(p for p in scores["points"] if (p["method"], p["bound"]) == ("SPERR", 10))["bits"] = 0.5

    page = nodes.report_compression(scores, codecs[1], models, model_maps, archive)

    assert page.summary.startswith("Use SPERR: with no error above 10%")
    assert "64 times smaller than float32" in page.summary
    assert Callout("ZFP failed: it crashed with signal 11", "warning") in page.blocks
    table = next(block for block in page.blocks if isinstance(block, Table))
    assert {row[0] for row in table.rows} == {study.OURS, *peers.PEERS} - {"ZFP"}


def test_transfer_is_charged_its_kept_fields_and_its_share_of_the_weights(tmp_path):
    task = planted.task_for(planted.planted_dataset(steps=40))
    model = train_transfer(task, planted.KEEP, planted.quick())
    model.to_checkpoint().save(tmp_path / "model.pt")

    scores, _ = nodes.compare_models(task.archive, task.split, OPTIONS, model.to_checkpoint(), None)

    alone, packed = scores["points"]
    kept = task.archive.read(task.split.test[:1], planted.KEEP).swapaxes(0, 1)
    fields = sum(trials.best_attempt(peers.LOSSLESS, field, 0).sizes for field in kept)
    assert alone["sizes"] == [fields + round((tmp_path / "model.pt").stat().st_size / 40)]
    assert alone["variables"]["a"]["worst"] == 0 < packed["variables"]["a"]["worst"]
    assert alone["variables"]["noise"]["rmse"] > 0.8 * scores["deviations"]["noise"]
    assert packed["bits"] < alone["bits"]


def test_super_resolution_is_scored_with_its_trimmed_edge_kept():
    fine = tasks.weather(shape=(18, 32), steps=30)
    archive, upscaler = open_archive(fine), tasks.train(fine).to_checkpoint()

    scores, maps = nodes.compare_models(archive, split_samples(archive), OPTIONS, None, upscaler)

    (point,) = scores["points"]
    exact_rows = (maps[point["method"]] == 0).all(("field", "x"))
    assert exact_rows.sum() == 2
    assert 0 < point["rmse"] < 1
