import matplotlib.style
import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from kurves import InputError, baseline, evaluate, plots


@pytest.fixture(scope="module")
def result():
    generator = np.random.default_rng(0)
    y = generator.random(200) < 0.3
    return evaluate(y, {name: generator.random(200) / 2 + y / 3 for name in ("old", "new")})


def test_saved_figures_ignore_the_users_style(result, tmp_path):
    result.save(tmp_path / "plain")
    with matplotlib.style.context(["dark_background", "ggplot", {"savefig.transparent": True}]):
        result.save(tmp_path / "styled")
        assert matplotlib.rcParams["savefig.transparent"]
    for name in ("curves.png", "curves.svg", "report.html"):
        assert (tmp_path / "styled" / name).read_bytes() == (tmp_path / "plain" / name).read_bytes()


def test_figures_and_axes_show_in_a_notebook(result):
    for shown in (result.plot(), plots.plot_roc(result)):
        assert shown._repr_png_().startswith(b"\x89PNG")


def test_legends_stay_inside_a_grid_of_axes(customers):
    result, names = baseline(customers, target="churn", against="logistic"), plots.__all__
    figure = Figure(figsize=(16, 11))
    FigureCanvasAgg(figure)
    drawn = [name for name in names if name != "plot_curves"]
    for name, ax in zip(drawn, figure.subplots(3, 4).flat, strict=False):
        assert getattr(plots, name)(result, ax) is ax and ax.has_data()
    figure.canvas.draw()
    with_legends = [ax for ax in figure.axes if ax.get_legend()]
    assert len(with_legends) == 10
    for ax in with_legends:
        assert all(
            ax.bbox.contains(*corner) for corner in ax.get_legend().get_window_extent().corners()
        )


def test_a_figure_that_cannot_be_drawn_says_why(result):
    with pytest.raises(InputError, match="metric='f1'"):
        plots.plot_comparison(result, metric="f1")
    with pytest.raises(InputError, match="KNN baseline"):
        plots.plot_sweep(result)
    with pytest.raises(InputError, match="two Axes"):
        result.plot(Figure().subplots(2, 2))
    with pytest.raises(InputError, match="but got dict"):
        plots.plot_roc(result.to_dict())
