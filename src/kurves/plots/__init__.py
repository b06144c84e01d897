"""The report's figures. Each function takes a result and optional Axes, and returns the Axes."""

from kurves.plots.curves import plot_curves, plot_pr, plot_roc
from kurves.plots.score_plots import (
    plot_calibration,
    plot_comparison,
    plot_cost,
    plot_gains,
    plot_net_benefit,
    plot_scores,
)
from kurves.plots.tuning import plot_column_weights, plot_pr_by_k, plot_roc_by_k, plot_sweep

__all__ = [
    "plot_calibration",
    "plot_column_weights",
    "plot_comparison",
    "plot_cost",
    "plot_curves",
    "plot_gains",
    "plot_net_benefit",
    "plot_pr",
    "plot_pr_by_k",
    "plot_roc",
    "plot_roc_by_k",
    "plot_scores",
    "plot_sweep",
]
