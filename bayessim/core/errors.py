"""Faults in the user's input."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """A fault in the input. `key` locates it, outermost first: ("classes", "sick", "prior")."""

    def __init__(self, message: str, key: tuple[str | int, ...] = ()) -> None:
        super().__init__(message)
        self.key = key


class Declined(InputError):
    """A method does not apply, or cannot reach its accuracy; the message says why."""


class NoDensity(InputError):
    """The model can be sampled, but a variable has no density, so there is no oracle."""


class WrongDensity(NoDensity):
    """A density was derived, but the model's draws contradict it, so it is not used."""


def suggest(name: object, known: Iterable[object]) -> str:
    """A remedy for an unknown name: the nearest known one, or the choices."""
    choices = {str(choice).lower(): str(choice) for choice in known}
    if close := get_close_matches(str(name).lower(), choices, n=1):
        return f"Did you mean {choices[close[0]]!r}?"
    shown = ", ".join(map(repr, list(choices.values())[:12]))
    return f"Choose from {shown}{', ...' if len(choices) > 12 else ''}."
