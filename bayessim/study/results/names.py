"""What a reader calls each quantity of the results."""

ORACLE_QUANTITIES = ("ecm", "tpm", "bayes_error", "reject_rate")
_TITLES = {"ecm": "ECM", "tpm": "TPM", "bayes_error": "Bayes error", "regret": "regret"}


def title_of(quantity: str) -> str:
    if quantity in _TITLES:
        return _TITLES[quantity]
    from bayessim.evaluation import measures  # loads Numba

    return measures.title_of(quantity)
