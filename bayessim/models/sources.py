"""Cases drawn from the distribution of one class, or from the joint one of features and label."""

from dataclasses import dataclass

import numpy as np

from bayessim.core import InputError
from bayessim.models.graph.noise import Noise
from bayessim.models.inference.distribution import Distribution
from bayessim.models.witness import Witness
from bayessim.numerics.arrays import Floats, Ints


@dataclass(frozen=True)
class GraphSource:
    distribution: Distribution
    witness: Witness
    # The index of its class; or the label's values, when that is the distribution's last row.
    label: int | Floats

    @property
    def dimension(self) -> int:
        return self.distribution.dimension

    @property
    def pymc_cost(self) -> float:
        return self.witness.cost(self.distribution.width)

    def draw(self, n: int, rng: np.random.Generator) -> tuple[Floats, Ints]:
        return self.cases(self.distribution.draw(Noise(n, rng)))

    def draw_by_pymc(self, n: int, rng: np.random.Generator) -> tuple[Floats, Ints]:
        return self.cases(self.witness.draw(n, rng).T)

    def transport(self, normals: Floats, rng: np.random.Generator) -> tuple[Floats, Ints]:
        return self.cases(self.distribution.draw(Noise(len(normals), rng, normals.T)))

    def cases(self, points: Floats) -> tuple[Floats, Ints]:
        """The rows and class indices of some points of the distribution."""
        if np.isnan(points.max(initial=0)):
            raise InputError("The model drew a feature that is NaN; check its logs and roots.")
        if isinstance(self.label, int):
            return points.T, np.broadcast_to(np.intp(self.label), points.shape[1])
        labels = np.searchsorted(self.label[:-1], points[-1])
        strays = points[-1][self.label[labels] != points[-1]]
        if len(strays):
            raise InputError(
                f"The label took the value {strays[0]:g}; name every class in `classes`."
            )
        return points[:-1].T, labels
