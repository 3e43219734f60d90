"""Which of a cell's quantities lie on its decision curve."""

import numpy as np

from bayessim.study.execution.tasks import Groups


def net_benefit_thresholds(groups: Groups) -> dict[str, float]:
    """The threshold of each net benefit in a cell, ascending; for one event, if it has several."""
    if "oracle_measures" not in groups:
        return {}
    from bayessim.evaluation.measures import measure_named  # loads Numba

    names, baselines = (groups["oracle_measures"][f].values for f in ("quantity", "treat_all"))
    net_benefits = names[~np.isnan(baselines)].tolist()
    settings = {name: measure_named(name).settings for name in net_benefits}
    first_event = next(iter(settings.values()), {}).get("event")
    thresholds = {
        name: each["threshold"]
        for name, each in settings.items()
        if each.get("event") == first_event
    }
    return dict(sorted(thresholds.items(), key=lambda pair: pair[1]))
