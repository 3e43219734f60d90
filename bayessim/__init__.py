"""How good can a classifier be on this problem, and how far is mine from that?"""

from importlib import import_module
from typing import Any

from bayessim.caches import use_writable_caches

__version__ = "0.1.0"

use_writable_caches()  # before any library is loaded

# Names load on first use, so that importing the package costs neither PyMC nor scikit-learn.
_HOMES = {
    "BayesRule": "core",
    "Costs": "core",
    "Declined": "core.errors",
    "Estimate": "core",
    "InputError": "core.errors",
    "Population": "core",
    "Problem": "core",
    "Report": "report.page",
    "Risk": "core",
    "Rule": "core",
    "from_distributions": "models",
    "from_model": "models",
    "read_table": "tables.reading",
    "estimate_bayes_error": "tables.headroom",
    "classify": "cases",
    "bayes_theorem": "tables.worked",
    "from_data": "tables.fitting",
    "NaiveBayes": "classifiers.naive_bayes",
    "boundary": "analytic",
    "bounds": "analytic",
    "bayes_error": "evaluate",
    "risk": "evaluate",
    "BayesianLDA": "classifiers",
    "BayesianLogistic": "classifiers",
    "BayesianQDA": "classifiers",
    "FitFailed": "classifiers",
    "KNN": "classifiers",
    "LDA": "classifiers",
    "Logistic": "classifiers",
    "OwnDecisions": "classifiers",
    "QDA": "classifiers",
    "RDA": "classifiers",
    "fit": "classifiers",
    "Training": "study.training",
    "sample_size": "study.scoring",
    "Simulation": "study.settings",
    "Study": "study.design",
    "load_results": "study.results",
    "load_problem": "config",
    "load_study": "config",
    "tidy_rows": "report.rows",
    "run": "runner",
}
_SUBPACKAGES = ("analysis", "plots")

__all__ = sorted([*_HOMES, *_SUBPACKAGES])


def __getattr__(name: str) -> Any:
    if name in _SUBPACKAGES:
        return import_module(f"{__name__}.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
