"""A scikit-learn script runs once its imports are changed."""

import subprocess
import sys

import numpy as np
import pytest
import sklearn.metrics
from sklearn.exceptions import UndefinedMetricWarning
from sklearn.neighbors import KNeighborsClassifier

import kurves


@pytest.mark.parametrize("mode", ["connectivity", "distance"])
def test_the_graph_is_scikit_learns(mode):
    X, y = np.random.default_rng(0).normal(size=(60, 3)), np.arange(60) % 2
    ours, theirs = kurves.KNeighborsClassifier(4).fit(X, y), KNeighborsClassifier(4).fit(X, y)
    for queries in (None, X[:5] + 1):
        graphs = (model.kneighbors_graph(queries, mode=mode).toarray() for model in (ours, theirs))
        np.testing.assert_allclose(*graphs)


def test_other_metrics_and_the_warning_are_scikit_learns():
    from kurves.metrics import f1_score

    assert f1_score is sklearn.metrics.f1_score and not hasattr(kurves.metrics, "f2_score")
    assert kurves.metrics.UndefinedMetricWarning is UndefinedMetricWarning
    assert "UndefinedMetricWarning" in kurves.metrics.__all__
    with pytest.warns(UndefinedMetricWarning):
        kurves.metrics.roc_auc_score([1, 1], [0.2, 0.4])


def test_judging_scores_does_not_load_scikit_learn():
    script = "import kurves, sys; kurves.evaluate([0, 1], [0, 1]); print('sklearn' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "False"


@pytest.mark.filterwarnings("ignore:No positive class")
def test_ap_over_rows_counts_those_with_no_label_or_all():
    truth = [[0, 0, 0], [1, 1, 1], [1, 0, 1], [0, 1, 0]]
    scores = np.random.default_rng(0).random((4, 3))
    ours, theirs = (
        module.average_precision_score(truth, scores, average="samples", sample_weight=[1, 2, 3, 4])
        for module in (kurves.metrics, sklearn.metrics)
    )
    assert ours == pytest.approx(theirs)
    with pytest.raises(ValueError, match="pos_label"):
        kurves.metrics.average_precision_score(truth, scores, pos_label=0)


def test_every_model_counts_its_input_columns(quick):
    X, y = np.random.default_rng(0).normal(size=(40, 3)), np.arange(40) % 2
    models = [
        kurves.KNeighborsClassifier().fit(X, y),
        kurves.KNNClassifierCV().fit({"v": X}, y),
        kurves.baseline(X, y, **quick).model,
    ]
    assert [model.n_features_in_ for model in models] == [3, 3, 3]
