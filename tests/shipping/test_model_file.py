import hashlib
import io
import json
import pickle
import random
import subprocess
import sys
import warnings
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import reference
from scipy import sparse
from sklearn.base import clone

import kurves
from kurves import DriftWarning, InputError, baseline
from kurves.shipping import model_file

STORED = Path(__file__).parents[1] / "stored"


def members_of(content):
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def packed(members, signed=True, compression=zipfile.ZIP_STORED):
    """`signed` mends the checksums, as someone who alters a file on purpose would."""
    if signed:
        digests = {name: hashlib.sha256(content).hexdigest() for name, content in members.items()}
        manifest = json.loads(members["manifest.json"]) | {"sha256": digests}
        members = members | {"manifest.json": json.dumps(manifest).encode()}
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w", compression) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return out.getvalue()


def opened(content):
    return kurves.ShippedModel._of(model_file.read(io.BytesIO(content), "it"))


@pytest.fixture
def saved(customers, tmp_path):
    return baseline(customers, target="churn", k=15).save_model(tmp_path / "m.kurves").read_bytes()


@pytest.mark.parametrize(
    "options",
    [
        {"min_recall": 0.9},
        {"scaling": "standard", "p": "inf", "k": 5, "calibrate": "isotonic", "top": "10%"},
        {"scaling": "rank", "k": [3, 9], "calibrate": "sigmoid", "cost_fp": 1, "cost_fn": 5},
        {"scaling": "combined", "p": 2, "k": 9, "max_fpr": 0.0001},
        {"target": "plan", "k": 15, "calibrate": "isotonic"},
        {"target": "plan", "k": 15, "positive": "café", "threshold": 0.3},
    ],
)
def test_a_model_decides_as_its_run_does_after_any_journey(customers, tmp_path, options):
    result = baseline(customers, **{"target": "churn"} | options)
    expected, path = result.predict(customers), result.save_model(tmp_path / "m.kurves")
    for model in (result.model, kurves.load(path), pickle.loads(pickle.dumps(result.model))):
        assert isinstance(model, kurves.KNNClassifierCV)
        assert model.predict(customers).tolist() == expected.decision.tolist()
        np.testing.assert_array_equal(
            model.predict_proba(customers), result.model.predict_proba(customers)
        )
        assert model.best_params_ == result.model.best_params_
        assert model.save(tmp_path / "again.kurves").read_bytes() == path.read_bytes()


def test_the_promise_ships_with_the_model(textbook, quick):
    X, y = textbook
    result = baseline(X[:1500], y[:1500], **quick | {"k": 30}, min_recall=0.85)
    assert (
        result.model.threshold_ == result.to_dict()["models"]["knn"]["decision"]["threshold"] < 0.3
    )
    assert result.model.predict(X[1500:])[y[1500:] == 1].mean() >= 0.85
    assert result.at(threshold=0.9).model.threshold_ == 0.9


def test_a_refit_calibrates_and_chooses_the_threshold_again(textbook, quick):
    X, y = textbook
    options = quick | {"calibrate": "sigmoid", "min_recall": 0.7}
    refitted = clone(baseline(X[:500], y[:500], **options).model).fit(X[500:], y[500:])
    direct = baseline(X[500:], y[500:], **options).model
    assert refitted.threshold_ == direct.threshold_
    np.testing.assert_array_equal(refitted.predict_proba(X[:9]), direct.predict_proba(X[:9]))


@pytest.mark.parametrize("path", sorted(STORED.glob("*.kurves")), ids=lambda path: path.name)
def test_a_stored_model_gives_its_scores(path):
    rows = pd.read_csv(path.with_suffix(".csv"))
    model = kurves.load(path)
    np.testing.assert_allclose(model.predict_proba(rows)[:, 1], rows.score, atol=1e-12)
    assert model.predict(rows).tolist() == rows.decision.tolist()


def test_scoring_a_file_loads_no_scikit_learn(saved, customers, tmp_path):
    customers.to_csv(tmp_path / "new.csv", index=False)
    script = (
        "import sys; from kurves.cli.commands import app\n"
        "app(['predict', 'm.kurves', 'new.csv'], standalone_mode=False)\n"
        "assert not {'sklearn', 'matplotlib'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True, capture_output=True)
    scored = pd.read_csv(tmp_path / "kurves-scored" / "scored.csv")
    np.testing.assert_allclose(
        scored.score, opened(saved).predict_proba(customers)[:, 1], atol=1e-15
    )


def test_files_that_are_not_whole_models_are_refused(saved, tmp_path):
    members = members_of(saved)
    altered = members["model.json"].replace(b'"judged_rows": 240', b'"judged_rows": 241')
    newer = json.dumps({"kind": "kurves model", "format": 2}).encode()
    bomb = packed(members | {"rows.npy": bytes(50_000_000)}, compression=zipfile.ZIP_DEFLATED)
    objects = io.BytesIO()
    np.save(objects, np.array([print], object))
    for content, message in [
        (b"", "not a model"),
        (saved[: len(saved) // 2], "truncated"),
        (pickle.dumps(print), "not a model"),
        (
            packed(members | {"model.json": altered}, signed=False),
            "altered or damaged, at 'model.json'",
        ),
        (packed(members | {"manifest.json": newer}, signed=False), "later release"),
        (packed(members | {"labels.npy": objects.getvalue()}), "at 'labels.npy'"),
        (packed(members | {"model.json": b"[" * 100_000}), "not a model"),
        (bomb, "claims to hold"),
    ]:
        with pytest.raises(InputError, match=message):
            opened(content)
    with pytest.raises(InputError, match="Cannot open"):
        kurves.load(tmp_path / "absent.kurves")


ODD_VALUES = [
    None,
    True,
    -1,
    0,
    2,
    10**6,
    10**30,
    1e308,
    0.5,
    "nan",
    "inf",
    "",
    "x",
    [],
    [[]],
    [1],
    {},
]


def mutate(node, chooser):
    """Change one value somewhere in a JSON document."""
    key = chooser.choice(list(node) if isinstance(node, dict) else range(len(node)))
    if isinstance(node[key], dict | list) and node[key] and chooser.random() < 0.85:
        mutate(node[key], chooser)
    elif chooser.random() < 0.2:
        del node[key]
    else:
        node[key] = chooser.choice(ODD_VALUES)


def fuzz(content, rows, seeds):
    """How many of the altered files still open. Each must work or give an InputError."""
    members, survivors = members_of(content), 0
    for seed in seeds:
        chooser = random.Random(seed)
        if seed % 4:
            document = json.loads(members["model.json"])
            mutate(document, chooser)
            altered = packed(members | {"model.json": json.dumps(document).encode()})
        else:
            name = chooser.choice([*members, None])
            data = bytearray(members.get(name, content))
            data[chooser.randrange(chooser.choice([128, len(data)])) * (1 if name else -1)] = (
                chooser.randrange(256)
            )
            altered = (
                packed(members | {name: bytes(data)}, name != "manifest.json")
                if name
                else bytes(data)
            )
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", DriftWarning)
                model = opened(altered)
                scores = model.predict_proba(rows)
                assert ((scores >= 0) & (scores <= 1)).all(), seed
                assert len(model.predict(rows)) == len(scores)
                if seed % 5 == 0:
                    assert model.check(rows).to_dict()["verdict"]
            survivors += 1
        except InputError:
            continue
    return survivors


@pytest.mark.parametrize(
    "options", [{"calibrate": "isotonic"}, {"scaling": "standard", "calibrate": "sigmoid"}]
)
def test_an_altered_file_works_or_is_refused(customers, tmp_path, options):
    path = baseline(customers, target="churn", k=9, **options).save_model(tmp_path / "m.kurves")
    assert 20 < fuzz(path.read_bytes(), customers[:60], range(400)) < 200


@pytest.mark.parametrize("scaling", ["combined", "standard"])
def test_an_altered_file_with_vectors_works_or_is_refused(tmp_path, scaling):
    (X, y), (texts, _) = reference.embeddings(80, 20, 2, noise=4), reference.reviews(80)
    table = {"v": X, "s": sparse.csr_array(X * (X > 5)), "t": texts, "x": X[:, 0], "y": y}
    result = baseline(table, target="y", text="t", k=9, metric="cosine", scaling=scaling)
    assert 10 < fuzz(result.save_model(tmp_path / "m").read_bytes(), table, range(200)) < 150


def test_a_model_replaces_only_a_model(customers, quick, tmp_path, monkeypatch):
    table, path = tmp_path / "customers.csv", tmp_path / "new folder" / "model"
    customers.to_csv(table)
    result = baseline(customers, target="churn", save=path, **quick)
    before = result.save_model(path).read_bytes()
    with pytest.raises(InputError, match="not a model, so it is not replaced"):
        baseline(customers, target="churn", save=table)

    def fill_the_disk(shipment, file):
        file.write(b"half")
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(model_file, "write", fill_the_disk)
    with pytest.raises(InputError, match="No space left"):
        result.save_model(path)
    assert path.read_bytes() == before and list(path.parent.iterdir()) == [path]
