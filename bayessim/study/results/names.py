"""What a reader calls each quantity of the results."""

from collections.abc import Collection

# What an error estimator NAME is judged by, as the quantities NAME_bias and so on.
ESTIMATOR_STATISTICS = {"bias": "bias", "rmse": "RMSE", "coverage": "coverage"}
ORACLE_QUANTITIES = ("ecm", "tpm", "bayes_error", "reject_rate")
_TITLES = {"ecm": "ECM", "tpm": "TPM", "bayes_error": "Bayes error", "regret": "regret"}


def title_of(quantity: str) -> str:
    if quantity in _TITLES:
        return _TITLES[quantity]
    from bayessim.evaluation import measures  # loads Numba

    return measures.title_of(quantity)


def error_estimators_in(quantities: Collection[str]) -> list[str]:
    return [name for name in quantities if {f"{name}_bias", f"{name}_rmse"} <= set(quantities)]
