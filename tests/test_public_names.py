"""What users see of the package: its names, their documentation, and its errors."""

import doctest
import inspect
import io
import pickle
import re
from pathlib import Path

import numpy as np
import pytest

import kurves
from kurves.estimators import storage
from kurves.metrics import rules
from kurves.options import RuleOptions, declared

PACKAGES = (kurves, kurves.metrics, kurves.plots)
PUBLIC = {
    name: value
    for package in PACKAGES
    for name in package.__all__
    if not inspect.ismodule(value := getattr(package, name))
    and name != "UndefinedMetricWarning"  # It is scikit-learn's, and so is its documentation.
}
MEMBERS = {
    f"{owner.__name__}.{name}": getattr(member, "fget", member)
    for owner in (kurves.Result, kurves.KNNClassifier, kurves.KNNClassifierCV, kurves.ShippedModel)
    for name, member in vars(owner).items()
    if not name.startswith(("_", "set_"))
}
WITH_EXAMPLES = PUBLIC | {name: MEMBERS[name] for name in MEMBERS if name.startswith("Result")}


@pytest.mark.parametrize("name", WITH_EXAMPLES)
def test_the_example_runs(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    example = doctest.DocTestParser().get_doctest(
        inspect.getdoc(WITH_EXAMPLES[name]), {}, name, "", 0
    )
    outcome = doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE).run(example)
    assert outcome.attempted and not outcome.failed


@pytest.mark.parametrize(
    "name", [name for name in PUBLIC | MEMBERS if not name.endswith(("Error", "Warning"))]
)
def test_every_parameter_is_typed_and_described(name):
    value = (PUBLIC | MEMBERS)[name]
    if value is kurves.Result:  # Users do not make one.
        assert not [member for member in vars(kurves.evaluate([0, 1], [0, 1])) if member[0] != "_"]
        return
    text = inspect.getdoc(value)
    for parameter in inspect.signature(value).parameters.values():
        if parameter.name != "self":
            assert parameter.annotation is not parameter.empty and "Any" not in str(
                parameter.annotation
            ).replace("[typing.Any", "").replace("Any]", "")
            assert re.search(rf"^(\w+, )*{parameter.name}\b", text, re.MULTILINE), parameter.name


def test_a_result_shows_only_what_the_manual_names():
    manual = (Path(__file__).parents[1] / "docs/python.md").read_text(encoding="utf-8")
    shown = [name for name in dir(kurves.evaluate([0, 1], [0, 1])) if not name.startswith("_")]
    assert len(shown) == 10 and all(f"`{name}" in manual for name in shown)


def test_an_unknown_keyword_is_refused():
    with pytest.raises(TypeError, match="max_fdr"):
        kurves.evaluate([0, 1], [0, 1], max_fdr=0.1)


def test_each_rule_has_its_options():
    keywords = {name for rule in rules.RULES for name in inspect.signature(rule).parameters}
    assert keywords == set(declared(RuleOptions))


@pytest.mark.parametrize(
    "options",
    [
        {"max_fpr": 10},
        {"cost_fp": 1},
        {"holdout": 30},
        {"folds": 1},
        {"lang": "fr"},
        {"seed": -1},
        {"jobs": 0},
        {"positive": "maybe"},
        {"select": "f2"},
        {"explain": 999},
    ],
)
def test_python_errors_name_keywords_and_the_commands_name_options(customers, command, options):
    [(keyword, value)] = options.items()
    flag = "--" + keyword.replace("_", "-")
    with pytest.raises(kurves.InputError, match=f"{keyword}[= ]") as caught:
        kurves.baseline(customers, target="churn", **options)
    assert "--" not in str(caught.value)
    customers.to_csv("t.csv")
    message = command("knn", "t.csv", "--target", "churn", flag, value).stderr
    assert flag in message and f"{keyword}=" not in message


class NameCollector(pickle.Unpickler):
    def find_class(self, module, name):
        self.names.add(f"{module}.{name}")
        return super().find_class(module, name)


@pytest.mark.parametrize("scaling", ["standard", "rank", "learned"])
@pytest.mark.parametrize("calibrate", ["isotonic", "sigmoid"])
def test_a_pickle_names_no_private_class(customers, scaling, calibrate):
    tuned = kurves.baseline(
        customers, target="churn", k=7, scaling=scaling, calibrate=calibrate
    ).model
    alone = kurves.KNNClassifierCV(7, scaling=scaling).fit(
        customers[["age", "plan"]], customers.churn
    )
    reader = NameCollector(
        io.BytesIO(pickle.dumps([tuned, kurves.KNNClassifier(1).fit([[0]], [0]), alone]))
    )
    reader.names = set()
    restored, *_ = reader.load()
    ours = {name for name in reader.names if not name.startswith(("numpy", "builtins"))}
    assert ours == {"kurves.KNNClassifier", "kurves.KNNClassifierCV", "kurves.ShippedModel"}
    np.testing.assert_array_equal(restored.predict_proba(customers), tuned.predict_proba(customers))


def test_a_pickle_from_a_later_release_is_refused(monkeypatch):
    with monkeypatch.context() as later:
        later.setattr(storage, "FORMAT", storage.FORMAT + 1)
        stored = pickle.dumps(kurves.KNNClassifier())
    with pytest.raises(kurves.InputError, match="later release"):
        pickle.loads(stored)


def test_a_result_can_pass_between_processes(customers, quick):
    result = kurves.baseline(customers, target="churn", predict=customers, **quick)
    assert pickle.loads(pickle.dumps(result)).to_dict() == result.to_dict()
