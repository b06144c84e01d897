"""The finding `grid-edge`: the largest k won, and clearly beat the one before it."""

import numpy as np

from kurves.baselines.tuning import Tuning
from kurves.evaluation.evidence import Finding

_SMALLEST_GAIN = 0.005  # For each doubling of k, where the step is longer than one.


def grid_edge(tuning: Tuning) -> list[Finding]:
    sweep, best = tuning.sweep, tuning.best
    ks = sorted(setting.k for setting in sweep.settings if setting.differs_only_in_k(best))
    if len(ks) < 2 or best.k != ks[-1] or len(sweep.by_split) < 2:
        return []
    places = [sweep.settings.index(setting) for setting in (best._replace(k=ks[-2]), best)]
    gains = np.diff(sweep.by_split[:, places, tuning.select], axis=1)
    doublings = max(1, np.log2(best.k / ks[-2]))
    if gains.mean() < max(_SMALLEST_GAIN * doublings, 2 * gains.std() / np.sqrt(len(gains))):
        return []
    evidence = {"k": best.k, "before": ks[-2], "gain": float(gains.mean()), "next": 2 * best.k}
    return [Finding("grid-edge", evidence)]
