"""Sizes past which input is refused at once. Each is far above real use."""

from bayessim.core.errors import InputError

LIMITS = {
    "classes": 1_000,
    "actions": 2_000,
    "features": 100_000,
    "draws": 10**11,
    "sampled values": 10**9,
}


def check_limit(what: str, size: float, key: tuple[str | int, ...] = ()) -> None:
    if size > LIMITS[what]:
        raise InputError(f"{size:,.0f} {what} is past the limit of {LIMITS[what]:,}.", key)
