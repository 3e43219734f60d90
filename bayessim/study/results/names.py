"""What a reader calls each quantity of the results."""

from bayessim.evaluation import measures

ORACLE_QUANTITIES = ("ecm", "tpm", "bayes_error", "reject_rate")
_TITLES = {"ecm": "ECM", "tpm": "TPM", "bayes_error": "Bayes error", "regret": "regret"}


def title_of(quantity: str) -> str:
    return _TITLES.get(quantity) or measures.title_of(quantity)
