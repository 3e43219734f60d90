"""Faults in the user's input."""

from collections.abc import Iterable
from difflib import get_close_matches

_MOST_CHOICES_SHOWN = 30


class InputError(ValueError):
    """A fault in the input. The message names its cause.

    Parameters
    ----------
    message : str
        What is wrong, and how to mend it.
    key : tuple
        Where the fault lies in a config, outermost first: ``("classes", "sick", "prior")``.

    Examples
    --------
    >>> import bayessim as bs
    >>> try:
    ...     bs.Training(replications=0)
    ... except bs.InputError as error:
    ...     print(error.key)
    ('training', 'replications')
    """

    def __init__(self, message: str, key: tuple[str | int, ...] = ()) -> None:
        super().__init__(message)
        self.key = key


class Declined(InputError):
    """A method that was asked for does not apply, or cannot reach its accuracy.

    It is an `InputError`, and its message says why.

    Examples
    --------
    >>> import bayessim as bs, pymc as pm
    >>> classes = {"a": pm.Gamma.dist([1, 2], 1), "b": pm.Gamma.dist([2, 4], 1)}
    >>> try:
    ...     bs.boundary(bs.from_distributions(classes))
    ... except bs.Declined as reason:
    ...     print("neither linear nor quadratic" in str(reason))
    True
    """


class NoDensity(InputError):
    """The model can be sampled, but a variable has no density, so its oracle is learned."""


class WrongDensity(NoDensity):
    """A density was derived, but the model's draws contradict it, so it is not used."""


def suggest(name: object, known: Iterable[object]) -> str:
    """A remedy for an unknown name: the nearest known one, or the choices."""
    choices = {str(choice).lower(): str(choice) for choice in known}
    wanted = str(name).lower()
    with_a_unit = [choice for choice in choices if choice.startswith(f"{wanted} ")]
    close = with_a_unit or get_close_matches(wanted, choices, n=1)
    if close:
        return f"Did you mean {choices[close[0]]!r}?"
    shown = [repr(choice) for choice in choices.values()]
    more = len(shown) - _MOST_CHOICES_SHOWN
    rest = f" and {more:,} more" if more > 0 else ""
    return f"Choose from {', '.join(shown[:_MOST_CHOICES_SHOWN])}{rest}."
