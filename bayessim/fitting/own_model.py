"""The user's PyMC model of one case, whose other variables are parameters that all rows share.

The density of one case is vectorised over the table's rows, and NUTS samples the parameters. Each
row has a weight of 0 or 1, so that one compiled model serves every fold of a cross-validation.
"""

import warnings
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np
import pymc as pm
from pytensor.graph import vectorize_graph
from pytensor.graph.traversal import ancestors
from pytensor.tensor import as_tensor

from bayessim.core import InputError, Population
from bayessim.data.dataset import Dataset
from bayessim.data.reading.spelling import matching
from bayessim.fitting.case import Case
from bayessim.fitting.family import Family, as_numbers
from bayessim.fitting.fit import PosteriorDraw
from bayessim.models.from_model import axis_labels, from_model, label_values
from bayessim.models.graph.folding import as_tensors, fold
from bayessim.models.layout import Layout
from bayessim.numerics.arrays import Bools, Floats

_WEIGHTS = "rows_in_use"
_TUNING_STEPS, _POINT_DRAWS = 500, 500
_MOST_DIVERGING = 0.05
_MOST_NAMES_IN_A_NOTE = 12


class OwnModel(Family):
    name = "given"
    fold_count = 5

    def __init__(self, data: Dataset, model: Any, label: str) -> None:
        if not isinstance(model, pm.Model) or model.observed_RVs:
            raise InputError(
                "model must be a pm.Model of one case, with no observed variables. For a model "
                "that you have sampled yourself, use from_posterior."
            )
        free = [variable.name for variable in model.free_RVs]
        self._model = model
        self._label = matching(label, free) or "y"
        if self._label not in free:
            raise InputError(f"The model has no random variable {label!r} or 'y' for the label.")
        self._columns = _columns_by_variable(model, self._label, list(data.features))
        self._parameters = [name for name in free if name not in (self._label, *self._columns)]
        self._check_parameters()
        self.data = self._in_class_order(data)
        columns = [column for own in self._columns.values() for column in own]
        self.rows = as_numbers(self.data, columns)
        self.notes = _notes(data, columns)

    def point_fit(self, used: Bools, rng: np.random.Generator) -> Population:
        """The posterior mean, of one chain: two might give a mixture's components other labels."""
        samples = self._run_nuts(used, 1, _POINT_DRAWS, rng)
        means = {name: draws[0].mean(axis=0) for name, draws in samples.items()}
        return from_model(self._fixed(means), self._label, list(self._columns), self.data.classes)

    def sample(
        self, used: Bools, chains: int, count: int, rng: np.random.Generator
    ) -> Iterator[PosteriorDraw]:
        samples = self._run_nuts(used, chains, count, rng)
        case = self._case()
        for draw, chain in np.ndindex(count, chains):
            yield case.at({each: samples[each.name][chain, draw] for each in case.parameters})

    def likelihood_model(self) -> pm.Model:
        """The parameters' priors, with the weighted likelihood of the table as a Potential."""
        model = self._model.copy()
        ends = np.cumsum([len(own) for own in self._columns.values()])
        blocks = dict(zip(self._columns, np.split(self.rows, ends[:-1], axis=1), strict=True))
        observed = {
            model[name]: _as_values(model[name], values)
            for name, values in {**blocks, self._label: self.data.labels}.items()
        }
        stand_ins = {variable: variable.type() for variable in observed}
        one_row = sum(pm.logp(v, value, warn_rvs=False).sum() for v, value in stand_ins.items())
        # A variable gets its column both as the value of its own logp and as another's parent.
        columns = {variable: as_tensor(values) for variable, values in observed.items()}
        columns |= {stand_in: columns[variable] for variable, stand_in in stand_ins.items()}
        each_row = vectorize_graph(one_row, columns)
        with model:
            pm.Potential("rows_of_the_table", pm.Data(_WEIGHTS, np.ones(len(self.rows))) @ each_row)
        # Fixing the case's own variables, at any value, keeps NUTS from sampling them.
        first_row = {variable: values[0] for variable, values in observed.items()}
        return pm.do(model, first_row, make_interventions_shared=False)

    def _check_parameters(self) -> None:
        if not self._parameters:
            raise InputError(
                "The model has no parameters to fit; use it under model, without data."
            )
        case = {self._model[name] for name in (self._label, *self._columns)}
        for name in self._parameters:
            variable = self._model[name]
            if case & set(ancestors([variable])) or variable.dtype.startswith("int"):
                raise InputError(
                    f"{name!r} is neither a column of the table nor a continuous parameter that "
                    "all rows share; name it as a column, or integrate it out, as pm.Mixture does."
                )

    def _in_class_order(self, data: Dataset) -> Dataset:
        """A model that names its classes sets their order; otherwise it is the table's, sorted."""
        parameters = [self._model[name] for name in self._parameters]
        any_values = pm.draw(parameters, random_seed=0, mode="FAST_COMPILE")
        fixed = self._fixed(dict(zip(self._parameters, any_values, strict=True)))
        stated = from_model(fixed, self._label, list(self._columns)).classes
        names = [matching(name, data.classes) for name in stated]
        if len(stated) == len(data.classes) and None not in names:
            labels = np.array([names.index(name) for name in data.classes])[data.labels]
            return replace(data, classes=tuple(map(str, names)), labels=labels)
        if stated != tuple(map(str, range(len(data.classes)))):
            raise InputError(
                f"The model's classes are {list(stated)}, but the table's are "
                f"{list(data.classes)}; make them agree."
            )
        return data

    def _fixed(self, values: Mapping[str, Floats]) -> pm.Model:
        return pm.do(self._model, dict(values), make_interventions_shared=False)

    def _case(self) -> Case:
        names = [*self._parameters, self._label, *self._columns]
        stated = dict(zip(names, as_tensors([self._model[name] for name in names]), strict=True))
        free_inputs = {
            stated[name]: fold([stated[name]])[0].type(name) for name in self._parameters
        }
        label, *features = fold(
            [stated[name] for name in (self._label, *self._columns)], free_inputs
        )
        axes = {
            name: axis_labels(self._model, name, feature.type.shape)
            for name, feature in zip(self._columns, features, strict=True)
        }
        return Case(
            layout=Layout.of(self.data.classes, axes),
            features=features,
            label=label,
            label_values=label_values(label, self._label, self.data.classes),
            parameters=list(free_inputs.values()),
        )

    def _run_nuts(
        self, used: Bools, chains: int, count: int, rng: np.random.Generator
    ) -> dict[str, Floats]:
        """Each parameter's draws, (chain, draw, *shape)."""
        import nutpie

        with warnings.catch_warnings(action="ignore"):
            compiled = _compiled(self).with_data(**{_WEIGHTS: used.astype(float)})
            try:
                result = nutpie.sample(
                    compiled,
                    chains=chains,
                    draws=count,
                    tune=_TUNING_STEPS,
                    seed=int(rng.integers(2**63)),
                    cores=1,
                    progress_bar=False,
                    save_warmup=False,
                )
            except RuntimeError as error:
                cause = str(error).splitlines()[0]
                raise InputError(
                    f"The model cannot be sampled ({cause}); "
                    "check that every row is possible under it."
                ) from None
        diverging = float(result.sample_stats["diverging"].mean())
        if diverging > _MOST_DIVERGING:
            raise InputError(
                f"{diverging:.0%} of the sampler's steps diverged; reparametrise the model."
            )
        return {name: result.posterior[name].values for name in self._parameters}


@lru_cache(maxsize=4)  # kept outside the family, since a compiled model cannot be pickled
def _compiled(family: OwnModel) -> Any:
    import nutpie

    return nutpie.compile_pymc_model(family.likelihood_model())


def _columns_by_variable(model: pm.Model, label: str, columns: list[str]) -> dict[str, list[str]]:
    """A feature is named after its column, or is a vector whose coordinates are."""
    others = [variable for variable in model.free_RVs if variable.name != label]
    parents = set(ancestors(each for variable in others for each in variable.owner.inputs))
    found = {}
    for variable in others:
        dims = list(model.named_vars_to_dims.get(variable.name) or ())
        if dims and variable in parents:  # a parameter may have one entry a column too
            continue
        coordinates = model.coords.get(dims[0]) if len(dims) == 1 else None
        names = coordinates or [variable.name]
        own = [column for column in (matching(name, columns) for name in names) if column]
        if len(own) == len(names):
            found[variable.name] = own
    if not found:
        raise InputError(
            f"No random variable of the model is named after a column, such as {columns[0]!r}; "
            "rename one, or give a vector the columns as its coordinates."
        )
    return found


def _notes(data: Dataset, columns: list[str]) -> tuple[str, ...]:
    notes = []
    unused = [repr(name) for name in data.features if name not in columns]
    if unused:
        notes.append(f"The model has no variable for {', '.join(unused[:_MOST_NAMES_IN_A_NOTE])}.")
    for column in columns:
        if column in data.levels:
            notes.append(f"{column!r} counts from 0 through {list(data.levels[column])}.")
    return tuple(notes)


def _as_values(variable: Any, values: Any) -> Any:
    """A variable's columns in its own type, with the rows on the first axis."""
    typed = values.astype(variable.dtype)
    if (typed != values).any():
        raise InputError(f"{variable.name!r} takes whole numbers, but its column has fractions.")
    if variable.ndim and typed.ndim == 2:
        return typed
    return typed.reshape(len(typed), *[1] * variable.ndim)
