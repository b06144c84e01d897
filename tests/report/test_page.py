import csv
import io
import string
from xml.etree import ElementTree

import numpy as np
import pytest
from matplotlib.text import Text
from PIL import Image
from rich.cells import cell_len

from kurves import baseline, evaluate
from kurves.messages import catalogue
from kurves.messages.names import short_names
from kurves.plots import fonts
from kurves.report import csv_writing, number_formats

AWKWARD = ["<b>x</b>", "$a_b$", "[red]", "_first", 'a"b', "=1+1", "患病", "</script>"]


def scored(rows, names):
    generator = np.random.default_rng(0)
    y = generator.random(rows) < 0.2
    return y, {name: 1 / (1 + np.exp(-generator.normal(size=rows) - 2 * y)) for name in names}


def test_users_text_stays_text(tmp_path):
    y, models = scored(300, AWKWARD)
    result = evaluate(np.where(y, "患病", "\x1b[31m"), models, positive="患病")
    page = result.save(tmp_path).read_text(encoding="utf-8")
    drawn = "".join(ElementTree.parse(tmp_path / "curves.svg").getroot().itertext())
    assert all(
        name in drawn and name in repr(evaluate(y, {name: models[name]})) for name in AWKWARD
    )
    assert (
        "<b>x</b>" not in page and "&lt;b&gt;x&lt;/b&gt;" in page and page.count("</script>") == 2
    )
    assert "\x1b" not in page + repr(result)


def test_formulas_are_defused_and_numbers_are_not():
    cells = ["=1+1", "@cmd", "+a", "-1", "-1,5", "-2e-3", "-1+2", "-", 'a"b']
    rows = list(csv.reader(io.StringIO(csv_writing.to_csv({"=x": cells}).decode())))
    assert [cell for [cell] in rows] == [
        "'=x",
        "'=1+1",
        "'@cmd",
        "'+a",
        "-1",
        "-1,5",
        "-2e-3",
        "'-1+2",
        "-",
        'a"b',
    ]


@pytest.mark.parametrize("installed", [True, False])
def test_a_picture_never_has_boxes(monkeypatch, installed):
    if not installed:
        monkeypatch.setattr(
            fonts, "family_for", lambda character: fonts.BASE if character < "⺀" else None
        )
    elif not fonts.family_for("患"):
        pytest.skip("no CJK font is installed")
    figure = evaluate(*scored(200, ["患病"]), lang="zh").plot()
    figure.savefig(io.BytesIO(), format="png")  # A missing glyph warns, and warnings fail a test.
    texts = [own for own in figure.findobj(Text) if own.get_text()]
    assert any("患病" in own.get_text() for own in texts) == installed
    assert min(own.get_fontsize() for own in texts) >= 10


def test_the_curves_and_the_frame_for_a_notebook(customers):
    result = baseline(customers, target="churn")
    assert [ax.get_xlim() + ax.get_ylim() for ax in result.plot().axes] == [(0, 1, 0, 1)] * 2
    assert result._repr_html_().startswith("<iframe sandbox")


def test_the_page_stays_small():
    generator = np.random.default_rng(0)
    many_models = evaluate(*scored(60_000, string.ascii_letters[:20]))
    many_classes = evaluate(np.arange(9000) % 100, generator.random((9000, 100)))
    assert max(len(own.to_html().encode()) for own in (many_models, many_classes)) < 1_500_000


def test_the_catalogues_match():
    def fields(lang):
        parse = string.Formatter().parse
        return {
            key: {part[1] for part in parse(text)} - {None}
            for key, text in catalogue(lang).templates.items()
        }

    assert fields("en") == fields("zh")


@pytest.mark.parametrize("value", [2 / 3, 0.6, -2 / 3, 123456789.9, 9.9999999e-7])
@pytest.mark.parametrize("lower", [None, "model"])
def test_a_printed_threshold_flags_the_same_rows(value, lower):
    scores = np.array([value - 1, np.nextafter(value, -np.inf), value, value + 1])
    [model] = evaluate([0, 0, 1, 1], -scores if lower else scores, lower=lower)._run.models
    assert float(number_formats.threshold(model)) == (-value if lower else value)
    [model] = evaluate([0, 1, 1], scores[[0, 2, 3]])._run.models
    assert value - abs(value) * 2e-5 < float(number_formats.threshold(model)) <= value


@pytest.mark.parametrize(
    ("value", "limit", "text"),
    [
        (0.7999, 0.9, "79.99%"),
        (0.8, 0.8, "80.0%"),
        (0.92496, 0.925, "92.496%"),
        (2 / 3, 0.5, "66.7%"),
    ],
)
def test_a_rate_is_never_rounded_to_a_target(value, limit, text):
    assert number_formats.percent(value, limit) == text


def test_zero_has_no_sign_and_a_small_gap_keeps_its_own():
    assert [number_formats.signed(gap) for gap in (-1e-17, -0.0004, 0.25)] == [
        "0.000",
        "-0.0004",
        "+0.250",
    ]
    assert number_formats.fixed(-0.0001) == "0.000"


@pytest.mark.parametrize(
    "names",
    [
        [f"gradient_boosting_tuned_on_everything_v{n}" for n in (1, 2, 10)],
        [
            f"Customer complaint about the {what}, passed on to the second line"
            for what in ("bill", "box")
        ],
        [f"{'很长的名字' * 6}{end}" for end in "甲乙"],
        [f"{'x' * 30}{a}{'y' * 30}{b}" for a in "ab" for b in "cd"] + ["x" * 30, "short"],
    ],
)
def test_long_names_stay_distinct(names):
    short = short_names(names, 22)
    assert len(set(short)) == len(names) and max(map(cell_len, short)) <= 22
    legend = evaluate(*scored(200, names)).plot().axes[0].get_legend().get_texts()
    assert len({text.get_text().partition("  AUC")[0] for text in legend}) == len(legend)


def test_the_page_describes_only_what_it_draws():
    y, models = scored(300, "abcde")
    alone = evaluate(y, models["a"]).to_html()
    in_folds = evaluate(y, models["a"], fold=np.arange(300) % 3).to_html()
    assert "Thin lines" in in_folds and "Thin lines" not in alone
    assert "Shading" in alone and "Shading" not in evaluate(y, models).to_html()
    assert "±" not in in_folds and "-0.000" not in in_folds


def test_the_summary_fits_a_screen():
    y, models = scored(600, string.ascii_letters[:20])
    result = evaluate(y, models, by=np.arange(600) % 30, cost_fp=1, cost_fn=3)
    assert len(repr(result).splitlines()) <= 42


def test_the_figure_for_a_paper(tmp_path):
    model = evaluate(*scored(200, ["a"]), out=tmp_path).to_dict()["models"]["a"]
    with Image.open(tmp_path / "curves.png") as picture:
        assert picture.info["dpi"] == pytest.approx((300, 300), abs=0.01)
    legend = "AUC {value:.3f} ({low:.3f}–{high:.3f})".format(**model["auc"])
    assert legend in (tmp_path / "curves.svg").read_text(encoding="utf-8")
