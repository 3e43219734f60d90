"""Sizes past which input is refused at once. Each is far above real use."""

from bayessim.core.errors import InputError

LIMITS = {
    "classes": 1_000,
    "actions": 2_000,
    "features": 100_000,
    "draws": 10**11,
    "curve points": 10_000,
    "features to value": 1_000,
    "sampled values": 10**9,
    "config bytes": 8 * 2**20,
    "config values, with aliases expanded,": 5_000_000,
    "values in a vector or matrix": 25_000_000,
    "levels of nesting": 40,
    "sweep axes": 20,
    "sweep cells": 20_000,
    "measures": 200,
    "numbers from one measure": 200,
    "repeats or resamples": 10_000,
    "fits": 20_000_000,
    "logistic coefficients": 10_000,
    "values in fitted covariance matrices": 5 * 10**7,
    "posterior draws": 10**7,
    "scoring values": 2 * 10**8,
    "workers": 1_024,
    "bytes in a table file": 4 * 10**9,
    "bytes in a network file": 10**8,
    "table cells": 5 * 10**8,
    "rows times classes": 3 * 10**7,
}


def check_limit(what: str, size: float, key: tuple[str | int, ...] = ()) -> None:
    if size > LIMITS[what]:
        raise InputError(f"{size:,.0f} {what} is past the limit of {LIMITS[what]:,}.", key)
