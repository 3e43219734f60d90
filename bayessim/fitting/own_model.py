"""The user's PyMC model of one case, whose other variables are parameters that all rows share."""

import warnings
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pymc as pm
from pytensor.graph import vectorize_graph
from pytensor.graph.traversal import ancestors
from pytensor.tensor import as_tensor

from bayessim.core import InputError, Population
from bayessim.data.dataset import Dataset
from bayessim.data.reading.spelling import matching
from bayessim.fitting.family import coded
from bayessim.models import from_model
from bayessim.models.from_model import read_model
from bayessim.numerics.arrays import Bools, Floats

_WEIGHTS = "rows_in_use"
_TUNING, _POINT_DRAWS = 500, 500


class OwnModel:
    name, folds = "given", 5

    def __init__(self, data: Dataset, model: Any, label: str) -> None:
        if not isinstance(model, pm.Model) or model.observed_RVs:
            raise InputError("model must be a pm.Model of one case, with no observed variables.")
        free = [variable.name for variable in model.free_RVs]
        self._model, self._label = model, matching(label, free) or "y"
        self._columns = _columns_by_variable(model, self._label, list(data.features))
        self._parameters = [name for name in free if name not in (self._label, *self._columns)]
        self._check_parameters(label, free)
        self.data = self._in_class_order(data)
        columns = [column for own in self._columns.values() for column in own]
        self.rows = coded(self.data, columns)
        unused = [repr(name) for name in data.features if name not in columns]
        self.notes = tuple(
            [f"The model has no variable for {', '.join(unused[:12])}."] * bool(unused)
            + [
                f"{c!r} counts from 0 through {list(data.levels[c])}."
                for c in columns
                if c in data.levels
            ]
        )

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_compiled"}

    def point(self, used: Bools, rng: np.random.Generator) -> Population:
        """The posterior mean, of one chain: two might give a mixture's components other labels."""
        found = self._sample(used, 1, _POINT_DRAWS, rng)
        return self._population({name: draws[0].mean(axis=0) for name, draws in found.items()})

    def draws(
        self, used: Bools, chains: int, count: int, rng: np.random.Generator
    ) -> Iterator[Population]:
        found = self._sample(used, chains, count, rng)
        for draw, chain in np.ndindex(count, chains):
            values = {name: draws[chain, draw] for name, draws in found.items()}
            # The same model's density is tested once, at the fitted point.
            yield read_model(self._fixed(values), *self._naming).unguarded()

    def _check_parameters(self, label: str, free: list[str]) -> None:
        if self._label not in free:
            raise InputError(f"The model has no random variable {label!r} or 'y' for the label.")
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
        drawn = pm.draw(
            [self._model[name] for name in self._parameters], random_seed=0, mode="FAST_COMPILE"
        )
        fixed = pm.do(self._model, dict(zip(self._parameters, drawn, strict=True)))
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

    def _population(self, values: Mapping[str, Floats]) -> Population:
        return from_model(self._fixed(values), *self._naming)

    def _fixed(self, values: Mapping[str, Floats]) -> Any:
        return pm.do(self._model, dict(values), make_interventions_shared=False)

    @property
    def _naming(self) -> tuple[str, list[str], tuple[str, ...]]:
        return self._label, list(self._columns), self.data.classes

    @cached_property
    def _compiled(self) -> Any:
        import nutpie

        model = self._model.copy()
        ends = np.cumsum([len(own) for own in self._columns.values()])
        blocks = dict(zip(self._columns, np.split(self.rows, ends[:-1], axis=1), strict=True))
        seen = {
            model[name]: _as_values(model[name], values)
            for name, values in {**blocks, self._label: self.data.labels}.items()
        }
        stand_ins = {variable: variable.type() for variable in seen}
        one_row = sum(pm.logp(v, value, warn_rvs=False).sum() for v, value in stand_ins.items())
        tensors = {variable: as_tensor(values) for variable, values in seen.items()}
        each_row = vectorize_graph(one_row, tensors | {stand_ins[v]: t for v, t in tensors.items()})
        with model:
            pm.Potential("rows_of_the_table", pm.Data(_WEIGHTS, np.ones(len(self.rows))) @ each_row)
        fixed = {variable: values[0] for variable, values in seen.items()}
        return nutpie.compile_pymc_model(pm.do(model, fixed, make_interventions_shared=False))

    def _sample(
        self, used: Bools, chains: int, count: int, rng: np.random.Generator
    ) -> dict[str, Floats]:
        import nutpie

        with warnings.catch_warnings(action="ignore"):
            compiled = self._compiled.with_data(**{_WEIGHTS: used.astype(float)})
            options = {"tune": _TUNING, "cores": 1, "progress_bar": False, "save_warmup": False}
            try:
                found = nutpie.sample(
                    compiled, chains=chains, draws=count, seed=int(rng.integers(2**63)), **options
                )
            except RuntimeError as error:
                cause = str(error).splitlines()[0]
                raise InputError(
                    f"The model cannot be sampled ({cause}); "
                    "check that every row is possible under it."
                ) from None
        if (share := float(found.sample_stats["diverging"].mean())) > 0.05:
            raise InputError(
                f"{share:.0%} of the sampler's steps diverged; reparametrise the model."
            )
        return {name: found.posterior[name].values for name in self._parameters}


def _columns_by_variable(model: Any, label: str, columns: list[str]) -> dict[str, list[str]]:
    """A feature is named after its column, or is a vector whose coordinates are."""
    found = {}
    for variable in model.free_RVs:
        dims = list(model.named_vars_to_dims.get(variable.name) or ())
        names = (model.coords.get(dims[0]) if len(dims) == 1 else None) or [variable.name]
        own = [column for name in names if (column := matching(name, columns))]
        # A parameter may have one entry a column too, but then something depends on it.
        leaf = not any(
            variable in ancestors(v.owner.inputs) for v in model.free_RVs if v.name != label
        )
        if variable.name != label and len(own) == len(names) and (leaf or not dims):
            found[variable.name] = own
    if not found:
        raise InputError(
            f"No random variable of the model is named after a column, such as {columns[0]!r}; "
            "rename one, or give a vector the columns as its coordinates."
        )
    return found


def _as_values(variable: Any, values: Any) -> Any:
    cast = values.astype(variable.dtype)
    if (cast != values).any():
        raise InputError(f"{variable.name!r} takes whole numbers, but its column has fractions.")
    return (
        cast if variable.ndim and cast.ndim == 2 else cast.reshape(len(cast), *[1] * variable.ndim)
    )
