import numpy as np
import pandas as pd
import pytest
from sklearn.neighbors import NearestNeighbors

from kurves import InputError, baseline, evaluate


def clean(seed=0, rows=1200, shift=0.8):
    generator = np.random.default_rng(seed)
    y = generator.integers(2, size=rows)
    return pd.DataFrame(
        generator.normal(size=(rows, 5)) + shift * y[:, None], columns=list("abcde")
    ).assign(y=y)


def found(table, **options):
    return {own.code: own.evidence for own in baseline(table, target="y", **options)._run.findings}


@pytest.mark.parametrize("shift", [0.4, 0.8, 1.5])
@pytest.mark.parametrize("seed", range(4))
def test_a_clean_balanced_table_has_none(seed, shift):
    assert found(clean(seed, shift=shift)) == {}


def test_sorting_is_not_order():
    assert found(clean().sort_values("y")) == found(clean().sort_values("a")) == {}


@pytest.mark.parametrize(
    "leak",
    [
        lambda t: t.y * 9 + t.a,
        lambda t: t.y.map({0: "open", 1: "closed"}),
        lambda t: t.b.where(t.y == 1),
    ],
)
def test_leak(leak):
    result = baseline(clean().assign(after=leak), target="y")
    assert [own.evidence["column"] for own in result._run.findings if own.code == "leak"] == [
        "after"
    ]
    assert "--drop after" in result.to_dict()["verdict"].split(" knn ")[0]
    assert "rule of thumb" not in result.to_dict()["verdict"]


def test_label_noise_lists_the_flipped_rows():
    table = clean(shift=2)
    table.loc[::12, "y"] = 1 - table.y[::12]
    rows = np.array(found(table)["label-noise"]["rows"])
    assert len(rows) == 20 and ((rows - 1) % 12 == 0).mean() >= 0.9


def test_the_others():
    table = clean()
    assert {"imbalance", "few-positives"} <= set(found(table[(table.y == 0) | (table.index < 60)]))
    assert {"grid-edge", "coarse-scores"} <= set(found(table, k="1,3", weights="uniform"))
    assert "no-signal" in found(clean(shift=0))


QUICK = {"k": 5, "weights": "distance", "p": 2, "scaling": "standard", "split": "random"}


def noise(sizes=(450, 50), columns=6):
    generator = np.random.default_rng(0)
    table = pd.DataFrame(generator.normal(size=(sum(sizes), columns))).add_prefix("x")
    return table.assign(y=np.repeat(range(len(sizes)), sizes))


def oversampled(table):
    """SMOTE, until every class is as large as the largest, and shuffled."""
    generator, parts = np.random.default_rng(0), [table]
    for label, members in table.groupby("y"):
        count = table.y.value_counts().max() - len(members)
        real = members.drop(columns="y").to_numpy()
        neighbors = NearestNeighbors(n_neighbors=5).fit(real).kneighbors()[1]
        starts = generator.integers(len(real), size=count)
        ends = neighbors[starts, generator.integers(5, size=count)]
        made = real[starts] + generator.random((count, 1)) * (real[ends] - real[starts])
        parts.append(pd.DataFrame(made, columns=table.columns.drop("y")).assign(y=label))
    return pd.concat(parts).sample(frac=1, random_state=0).reset_index(drop=True)


@pytest.mark.parametrize(
    ("sizes", "columns", "decimals"),
    [
        ((450, 50), 10, 4),
        ((450, 50), 10, 1),
        ((450, 50), 4, 2),
        ((450, 50), 2, 6),
        ((300, 200), 100, 3),
        ((40, 8), 5, 3),
        ((5000, 20), 8, 3),
        ((300, 60, 30), 6, 3),
    ],
)
def test_synthetic(sizes, columns, decimals):
    table = noise(sizes, columns)
    assert "synthetic" not in found(table.round(decimals), **QUICK)
    evidence = found(oversampled(table).round(decimals), **QUICK)["synthetic"]
    assert evidence["labels"] == [str(label) for label in range(1, len(sizes))]


def test_synthetic_among_counts_and_categories():
    table = oversampled(noise() * [1, 10, 1000, 0.01, 20, 5, 1])
    generator = np.random.default_rng(0)
    table = table.astype({"x4": int, "x5": int}).assign(
        town=generator.choice(list("abc"), len(table)), code=generator.integers(30, size=len(table))
    )
    assert "synthetic" in found(table, **QUICK)


@pytest.mark.parametrize("positive", [0, 1])
def test_synthetic_with_one_class_against_the_rest(positive):
    table = oversampled(noise((300, 60, 30)))
    assert found(table, positive=positive, **QUICK)["synthetic"]["labels"] == ["1", "2"]


@pytest.mark.parametrize(("lang", "grade"), [("en", "excellent"), ("zh", "优秀")])
def test_synthetic_opens_the_verdict_and_gives_no_grade(lang, grade):
    table = oversampled(noise(columns=10)).assign(after=lambda t: t.y.map({0: "a", 1: "b"}))
    result = baseline(table, target="y", lang=lang, **QUICK)
    verdict = result.to_dict()["verdict"]
    assert verdict.index("SMOTE") < verdict.index("knn")
    assert grade not in verdict
    assert result.to_html().count('<p class="alarm">') == 2


def interpolate_each_column(seed):
    """Oversample as Weka's SMOTE does, with a separate step for each column."""
    generator = np.random.default_rng(seed)
    values = (50 + 20 * generator.normal(size=(400, 4))).round(seed % 3)
    starts, ends = values[340:][generator.integers(60, size=(2, 200))]
    synthetic = starts + generator.random(starts.shape) * (ends - starts)
    return pd.DataFrame(np.vstack([values, synthetic.round(6)])).assign(y=np.arange(600) >= 340)


@pytest.mark.parametrize("options", [{}, {"holdout": 0.3}, {"group": np.arange(900) // 2}])
def test_oversampled_table_is_rejected(options):
    with pytest.raises(InputError, match=r"looks oversampled.*test=.*split='random'"):
        baseline(oversampled(noise()), target="y", **options)


@pytest.mark.parametrize("seed", range(6))
def test_oversampling_by_column_is_detected_from_decimals(seed):
    table = interpolate_each_column(seed)
    assert found(table, **QUICK)["synthetic"]["labels"] == ["True"]
    assert "synthetic" not in found(table[:400], **QUICK)


def test_class_mean_imputation_is_not_oversampling():
    table = interpolate_each_column(0)[:400].copy()
    table.loc[340:370, [0, 1]] = table.loc[340:, [0, 1]].mean().to_numpy() + 1 / 7
    assert "synthetic" not in found(table, **QUICK)


def test_an_untouched_test_table_is_not_synthetic():
    table = noise((600, 100))
    assert "synthetic" not in found(oversampled(table[::2]), test=table[1::2], **QUICK)
    blended = oversampled(table)
    assert "synthetic" in found(blended[::2], test=blended[1::2], **QUICK)


def lawful_tables():
    generator, rows = np.random.default_rng(0), 1600
    a, b, c = generator.normal(size=(3, rows))
    y, time = (a + c > 1).astype(int), np.arange(rows)
    waves = {f"wave{period}": np.sin(time / period) for period in (90, 130, 170)}
    kept = np.where(y, 0, np.exp(c))
    tables = {
        "walk": {"a": a.cumsum(), "b": b.cumsum(), "c": c.cumsum(), "y": time // 400 == 1},
        "waves": {**waves, "y": time // 400 == 1},
        "grid": {"a": time % 40 / 7, "b": time // 40 / 3, "y": y},
        "counts": {f"n{i}": generator.poisson(3 + 9 * y) for i in range(12)} | {"y": y},
        "line": {"a": a, "b": 2 * a + 1, "c": -a, "y": y},
        "plane": {"a": a, "b": b, "sum": a + b, "difference": a - b, "y": y},
        "curve": {"a": a, "square": a**2, "sine": np.sin(3 * a), "y": y},
        "emptied": {"amount": np.exp(b), "balance": np.exp(b) + kept, "kept": kept, "y": y},
    }
    return [pytest.param(pd.DataFrame(columns), id=name) for name, columns in tables.items()]


@pytest.mark.parametrize("table", lawful_tables())
def test_lines_by_nature_are_not_synthetic(table):
    assert "synthetic" not in found(table, **QUICK)
    assert "synthetic" not in found(table.round(3), **QUICK)


@pytest.mark.parametrize(("value", "count"), [(999999999, 1), (-9999, 200), (99, 3)])
@pytest.mark.parametrize("lang", ["en", "zh"])
def test_outliers(value, count, lang):
    table = clean()
    table.loc[16 : 15 + count, "b"] = value
    result = baseline(table, target="y", lang=lang, **QUICK)
    [evidence] = [one.evidence for one in result._run.findings if one.code == "outliers"]
    assert [evidence[key] for key in ("column", "value", "row", "count")] == ["b", value, 17, count]
    assert str(value) in str(result)


def test_an_outlier_in_the_test_table():
    test = clean(seed=1, rows=100)
    test.loc[4, "a"] = 1e9
    result = baseline(clean(), target="y", test=test, **QUICK)
    assert "row 5 of the test table" in result.to_html()


def test_heavy_tails_are_not_outliers():
    generator = np.random.default_rng(0)
    table = clean().assign(
        income=generator.lognormal(10, 2, 1200),
        claims=generator.pareto(1, 1200),
        visits=generator.zipf(2, 1200),
        gain=generator.lognormal(8, 1, 1200) * (generator.random(1200) < 0.05),
    )
    assert "outliers" not in found(table, **QUICK)


def test_decisions_cannot_show_label_noise():
    table = clean(shift=2.5)
    result = evaluate(table.y, (table.a > 1.25).astype(int))
    assert [finding.code for finding in result._run.findings] == ["coarse-scores"]
    assert result.to_dict()["review"] == []
