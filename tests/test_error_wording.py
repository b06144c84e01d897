"""Every error that a run can raise has its Chinese."""

import ast
import pickle
import re
from pathlib import Path
from string import Formatter

import pytest

import kurves
from kurves import InputError, memory
from kurves.errors import chinese, in_language

PACKAGE = Path(kurves.__file__).parent
# Only Python reaches these, through calls that take no language.
ENGLISH_MODULES = (
    "plots/*.py",
    "metrics/stand_ins.py",
    "metrics/bootstrap.py",
    "metrics/confusion.py",
    "estimators/classifier.py",
    "estimators/classifier_cv.py",
    "estimators/storage.py",
    "estimators/validation.py",
    "baselines/run.py",
    "messages/__init__.py",
)
ENGLISH_FUNCTIONS = {
    "metrics/inputs.py": {
        "vector",
        "check_finite",
        "distinct_labels",
        "_evident_positive",
        "binary_truth",
    }
}
SOURCES = {
    path.relative_to(PACKAGE).as_posix(): ast.parse(path.read_text(encoding="utf-8"))
    for path in sorted(PACKAGE.rglob("*.py"))
}
TRANSLATIONS = list(chinese().items())


def is_call(node, name):
    return isinstance(node, ast.Call) and ast.unparse(node.func).rpartition(".")[2] == name


def calls(tree, name):
    return [node for node in ast.walk(tree) if is_call(node, name)]


def worded_calls():
    return [call for tree in SOURCES.values() for call in calls(tree, "worded")]


def fields(template):
    return {tuple(field) for _, *field in Formatter().parse(template) if field[0] is not None}


def has_bare_english(node):
    """The arguments of a call are values, such as an option's keyword, and are not looked at."""
    if isinstance(node, ast.Constant):
        return isinstance(node.value, str) and bool(re.search("[A-Za-z]{2}", node.value))
    if isinstance(node, ast.Call):
        return has_bare_english(node.func)
    return any(map(has_bare_english, ast.iter_child_nodes(node)))


def test_each_template_is_a_literal_and_is_given_its_values():
    for call in worded_calls():
        [template] = call.args
        assert isinstance(template, ast.Constant), ast.unparse(call)
        names = {name for name, _, _ in fields(template.value)}
        assert names == {keyword.arg for keyword in call.keywords}, template.value


def test_the_templates_are_those_that_are_translated():
    assert {call.args[0].value for call in worded_calls()} == set(dict(TRANSLATIONS))


def test_a_translation_has_the_fields_of_its_template():
    assert [
        english for english, chinese in TRANSLATIONS if fields(english) != fields(chinese)
    ] == []


def test_no_error_is_raised_in_english_alone():
    bare = [
        f"{module}:{call.lineno}"
        for module, tree in SOURCES.items()
        if not any(map(Path(module).match, ENGLISH_MODULES))
        for statement in tree.body
        if getattr(statement, "name", None) not in ENGLISH_FUNCTIONS.get(module, ())
        for call in calls(statement, "InputError")
        if any(map(has_bare_english, call.args))
    ]
    assert bare == []


def assert_chinese(message, expected):
    assert expected in message
    unquoted = re.sub(r"'[^']*'|`[^`]*`|\S+\.csv|\w+=", "", message)
    assert not re.search("[a-z]{3}", unquoted), message


LABELS = ["0", "1"] * 10
NUMBERS = [str(number * 7 % 20 / 20) for number in range(20)]


def table(name, **columns):
    rows = [columns, *zip(*columns.values(), strict=True)]
    Path(name).write_text("".join(",".join(row) + "\n" for row in rows))
    return name


def knn(x=NUMBERS, y=LABELS, **options):
    return kurves.baseline(table("a.csv", x=x, y=y), **{"target": "y", "lang": "zh", **options})


@pytest.mark.parametrize(
    ("run", "expected"),
    [
        (lambda: kurves.baseline("absent.csv", target="y", lang="zh"), "找不到文件：absent.csv"),
        (lambda: knn(target="outcome"), "a.csv 中没有 'outcome' 列。现有的列：'x', 'y'。"),
        (lambda: knn(y=["1"] * 20), "a.csv 的 'y' 列只有一个类别：'1'"),
        (lambda: knn(x=["3"] * 20), "'x：常量'"),
        (lambda: knn(drop="y"), "是标签列，不能同时是被排除的列"),
        (lambda: knn(k=0), "不小于 1 的整数"),
        (
            lambda: knn(test=table("b.csv", x=["high", *NUMBERS[1:]], y=LABELS)),
            "b.csv 的 'x' 列第 1 行数据：'high' 不是数字",
        ),
        (
            lambda: kurves.evaluate(
                table("a.csv", y=LABELS, s=NUMBERS, w=["1", "heavy"] * 10),
                target="y",
                score="s",
                weight="w",
                lang="zh",
            ),
            "a.csv 的 'w' 列第 2 行数据：权重为 'heavy'",
        ),
    ],
)
def test_bad_input_is_explained_in_chinese(tmp_path, monkeypatch, run, expected):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError) as raised, in_language("zh"):
        run()
    assert_chinese(str(raised.value), expected)


def test_a_lack_of_memory_is_explained_in_chinese():
    with pytest.raises(InputError) as raised, in_language("zh"), memory.explained():
        raise MemoryError
    assert_chinese(str(raised.value), "内存不足")


def test_an_unusable_value_keeps_the_language_in_which_it_was_found():
    with pytest.raises(InputError) as raised, in_language("zh"):
        kurves.KNNClassifier(1).fit([[0.0], [float("inf")]], [0, 1])
    assert "第 1 行、列 0 的值为 inf" in str(raised.value)
    assert str(pickle.loads(pickle.dumps(raised.value))) == str(raised.value)
