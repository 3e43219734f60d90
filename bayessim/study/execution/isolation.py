"""Which classifiers are fitted in a worker process, where a crash cannot end the run.

A worker spends seconds on imports, which is longer than a whole study of a quick model. So our own
classifiers stay in the calling process, and so do scikit-learn's linear and Gaussian ones, behind
any of its own transformers and imbalanced-learn's samplers.
"""

from typing import Any

from bayessim.classifiers.builtin.base import is_builtin
from bayessim.classifiers.external.parts import final_step, parts_of
from bayessim.study.execution.user_code import definitions_in, is_foreign

_SOUND_PACKAGES = {"bayessim", "sklearn", "imblearn"}
_QUICK_MODELS = ("sklearn.linear_model", "sklearn.discriminant_analysis", "sklearn.naive_bayes")


def needs_own_process(estimator: Any) -> bool:
    final = final_step(estimator)
    is_quick = is_builtin(final) or type(final).__module__.startswith(_QUICK_MODELS)
    return not is_quick or _runs_other_code(estimator)


def _runs_other_code(estimator: Any) -> bool:
    code = [each for each in definitions_in(estimator) if is_foreign(each)]
    # A function that is given as a parameter may do anything, even one of Python's own.
    for part in parts_of(estimator):
        code += [value for value in vars(part).values() if callable(value)]
    packages = {str(getattr(each, "__module__", None)).partition(".")[0] for each in code}
    return not packages <= _SOUND_PACKAGES
