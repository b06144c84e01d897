import json
import re
import shlex
import shutil
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from playwright.sync_api import sync_playwright

from kurves import baseline, evaluate

AWKWARD = ["<b>x</b>", "$a_b$", "</script>"]


def scored(rows, names):
    generator = np.random.default_rng(0)
    y = generator.random(rows) < 0.2
    return y, {name: 1 / (1 + np.exp(-generator.normal(size=rows) - 2 * y)) for name in names}


@pytest.fixture(scope="module")
def browser():
    if not (path := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("no Chromium on PATH")
    with sync_playwright() as playwright:
        flags = [
            "--disable-quic",
            "--disable-gpu",
        ]  # Playwright itself turns background networking off.
        yield playwright.chromium.launch(executable_path=path, args=flags)


def test_the_explorer(browser, tmp_path):
    report = evaluate(*scored(3000, AWKWARD), cost_fp=1, cost_fn=4).save(tmp_path)
    table = pd.read_csv(tmp_path / "thresholds.csv").set_index(["model", "threshold"])
    page, problems, requests = browser.new_page(viewport={"width": 390, "height": 800}), [], []
    page.on("console", problems.append)
    page.on("pageerror", problems.append)
    page.on("request", lambda request: requests.append(request.url))
    page.goto(report.as_uri())
    slider, places = page.locator("#slider"), set()
    for name in (AWKWARD[0], AWKWARD[-1]):
        page.select_option("select", label=name)
        assert table.chosen[name, float(slider.get_attribute("data-threshold"))] == 1
        for key in ("ArrowRight", "PageUp", "Home", "ArrowRight", "End"):
            slider.press(key)
            row = table.loc[name, float(slider.get_attribute("data-threshold"))]
            for cell in ("tp", "fp", "fn", "tn"):
                assert page.inner_text(f"#explorer [data-field={cell}]") == f"{row[cell]:,.0f}"
            places.add(page.locator(".marker").first.get_attribute("style"))
    assert len(places) > 5 and not problems and requests == [report.as_uri()]
    assert page.evaluate("document.documentElement.scrollWidth") == 390


def test_the_page_reads_without_scripts(browser, customers, tmp_path):
    result = baseline(customers.rename(columns={"age": AWKWARD[0]}), target="churn", lang="zh")
    page = browser.new_context(java_script_enabled=False).new_page()
    page.goto(result.save(tmp_path).as_uri())
    assert (
        page.inner_text("#explorer [data-field=tp]")
        == f"{result._run.models[0].decision.counts.tp:.0f}"
    )
    assert page.locator("#slider").is_hidden() and "用哪个阈值" in page.inner_text("#verdict")
    page.click("#columns summary")
    assert AWKWARD[0] in page.inner_text("#columns") and not page.locator("#comparison").count()


@pytest.fixture
def page(browser):
    return browser.new_page(viewport={"width": 1280, "height": 800})


def test_the_command_in_view_gives_the_counts_in_view(page, command):
    y, models = scored(500, ["old one", "new"])
    pd.DataFrame({"y": y, **models}).to_csv("my scores.csv", index=False)
    given = ["--score", "old one", "--lower", "new", "--youden", "--cost-fp=1", "--cost-fn", 4]
    command("scores", "my scores.csv", "--target", "y", *given)
    report = Path("kurves-report/report.html").resolve().as_uri()
    page.goto(report)
    for name in models:
        page.select_option("select", label=name)
        page.locator("#slider").press("PageUp")
        words = shlex.split(page.inner_text("#command pre"))
        decision = json.loads(command(*words[1:], "--json").stdout)["models"][name]["decision"]
        assert "--youden" not in words and decision["cost"] is not None
        for cell in ("tp", "fp"):
            assert page.inner_text(f"#explorer [data-field={cell}]") == str(decision[cell])


def test_back_and_print_keep_the_name_with_the_numbers(page, tmp_path):
    result = evaluate(*scored(500, ["a", "b"]))
    page.goto(result.save(tmp_path).as_uri())
    page.select_option("select", index=1)
    page.goto((tmp_path / "curves.svg").as_uri())
    page.go_back()
    name = page.input_value("select")
    found = result.to_dict()["models"][name]["decision"]["tp"]
    assert page.inner_text("#explorer [data-field=tp]") == str(found)
    page.select_option("select", label="b")
    page.emulate_media(media="print")
    assert page.locator("select").is_hidden()
    assert page.inner_text("#explorer caption").startswith("b ≥")
    assert page.locator("#methods blockquote").bounding_box()["height"] > 0


def test_the_first_screen_answers_three_questions(page, customers, tmp_path):
    customers.to_csv(tmp_path / "customers.csv", index=False)
    result = baseline(tmp_path / "customers.csv", target="churn", against="logistic")
    page.goto(result.save(tmp_path / "out").as_uri())
    assert page.inner_text("h1") == "customers.csv · churn"
    boxes = [tile.bounding_box() for tile in page.locator(".tile").all()]
    assert len(boxes) == 3 and max(box["y"] + box["height"] for box in boxes) < 800
    assert page.locator(".answer").nth(1).inner_text() == result.to_dict()["best_model"]
    assert page.evaluate("document.documentElement.scrollHeight") < 3000
    page.click("nav >> text=Methods")
    assert page.inner_text("#methods blockquote") == result.to_dict()["methods"]
    page.locator("#methods button").first.click()
    assert page.evaluate("getSelection().toString()") == result.to_dict()["methods"]


def test_a_figure_can_be_saved_from_the_page(page, tmp_path):
    page.goto(evaluate(*scored(200, ["患病"])).save(tmp_path).as_uri())
    for kind in ("png", "svg"):
        with page.expect_download() as download:
            page.locator(f"[data-save={kind}]").first.click()
        download.value.save_as(tmp_path / download.value.suggested_filename)
    picture = Image.open(tmp_path / "ROC curve.png")
    assert picture.width == 1410 and picture.info["dpi"] == pytest.approx((300, 300), abs=0.01)
    assert len(picture.getcolors(100_000)) > 100
    assert "患病" in "".join(ElementTree.parse(tmp_path / "ROC curve.svg").getroot().itertext())


@pytest.mark.parametrize("width", [390, 1280])
def test_many_classes_with_long_names(browser, tmp_path, width):
    names = np.array(
        [f"A complaint that was passed on to department number {n}" for n in range(24)]
    )
    generator, codes = np.random.default_rng(0), np.arange(2400) % 24
    scores = generator.random((2400, 24)) + np.eye(24)[codes] / 2
    scores[codes == 3, 20] += 2
    table = {"y": names[codes]} | dict(zip(names, scores.T, strict=True))
    page = browser.new_page(viewport={"width": width, "height": 800})
    page.goto(evaluate(table, target="y", score=list(names)).save(tmp_path).as_uri())
    last = page.locator(".grid tr:last-child td:last-child").bounding_box()
    assert (
        last["x"] + last["width"] <= width == page.evaluate("document.documentElement.scrollWidth")
    )
    for name in page.locator(".grid th[scope=row]").all():
        assert name.evaluate("cell => cell.scrollWidth <= cell.clientWidth")
    worst = page.inner_text("#confusion_classes .scroll:last-child tbody tr")
    assert re.findall(r"\d+", worst)[:3] == ["3", "20", "100"]
    lines = set()
    for name in names[[20, 23]]:
        page.select_option(".class-curves select", label=name)
        lines.add(page.locator("polyline").first.get_attribute("points"))
    assert len(lines) == 2 and all(lines)
