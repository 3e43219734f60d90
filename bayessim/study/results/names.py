"""What a reader calls each quantity of the results."""

from collections.abc import Sequence

from bayessim.evaluation import measures

ORACLE_QUANTITIES = ("ecm", "tpm", "bayes_error", "reject_rate")
_TITLES = {"ecm": "ECM", "tpm": "TPM", "bayes_error": "Bayes error", "regret": "regret"}


def title_of(quantity: str) -> str:
    return _TITLES.get(quantity) or measures.title_of(quantity)


def reject_rate_title(actions: Sequence[str]) -> str:
    """In the user's own words for the actions that name no class, where there are any."""
    return f"{' or '.join(actions) or 'reject'} rate"
