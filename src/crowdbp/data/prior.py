"""The spread of worker accuracy."""

import math
from dataclasses import dataclass

import numpy as np

from crowdbp.errors import InputError
from crowdbp.runtime.arrays import Floats

BETA_ATOMS = 32  # exact for workers with up to 63 answers
MAX_ATOMS = 1024  # time and memory grow with the atoms; no real prior needs more
_FORMS = "Write accuracy:share pairs, as in 0.5:0.5,0.9:0.5, or a Beta prior, as in beta:2,1."


@dataclass(frozen=True)
class Prior:
    """A worker's accuracy is `atoms[q]` with probability `weights[q]`. Atoms ascend."""

    atoms: Floats
    weights: Floats
    smooth: bool = False  # the atoms stand for a density, so accuracies between them occur too
    beta: tuple[float, float] | None = None  # the density's parameters, where it is a Beta

    @classmethod
    def parse(cls, text: "str | Prior") -> "Prior":
        """Read `0.5:0.5,0.9:0.5` (accuracy:share) or `beta:2,1`."""
        if isinstance(text, Prior):
            return text
        kind, _, rest = str(text).partition(":")
        is_beta = kind.strip().lower() == "beta"
        try:
            pairs = [rest.split(",")] if is_beta else [x.split(":") for x in str(text).split(",")]
            numbers = np.array([(float(first), float(second)) for first, second in pairs])
        except ValueError:
            raise InputError(f"Cannot read the prior {text!r}. {_FORMS}") from None
        if is_beta:
            return cls.from_beta(float(numbers[0, 0]), float(numbers[0, 1]))
        return cls.from_atoms(numbers[:, 0], numbers[:, 1])

    @classmethod
    def from_atoms(cls, atoms: Floats, weights: Floats) -> "Prior":
        if len(atoms) > MAX_ATOMS:
            raise InputError(f"The prior has {len(atoms)} accuracies; the limit is {MAX_ATOMS}.")
        if not np.all((atoms >= 0) & (atoms <= 1)):
            raise InputError(f"The prior's accuracies must lie between 0 and 1. {_FORMS}")
        # The slack lets thirds be typed as 0.33.
        if not (np.all(weights >= 0) and math.isclose(weights.sum(), 1, abs_tol=0.011)):
            raise InputError(f"The prior's shares must be positive and add up to 1. {_FORMS}")
        order = np.argsort(atoms)
        return cls(atoms[order], weights[order] / weights.sum())

    @classmethod
    def from_beta(cls, a: float, b: float) -> "Prior":
        """Gauss-Jacobi nodes, as eigenvalues of the polynomials' recurrence (Golub and Welsch)."""
        if not (0 < a < 1e9 and 0 < b < 1e9):
            raise InputError(f"A Beta prior needs two positive numbers below 1e9. {_FORMS}")
        n = np.arange(1.0, BETA_ATOMS)
        s = a + b
        # The terms of the Beta distribution's continued fraction.
        odd = np.r_[a / s, (n + a) * (n + s - 1) / ((2 * n + s - 1) * (2 * n + s))]
        even = n * (n + b - 1) / ((2 * n + s - 2) * (2 * n + s - 1))
        recurrence = np.diag(odd + np.r_[0, even]) + np.diag(np.sqrt(odd[:-1] * even), -1)
        atoms, vectors = np.linalg.eigh(recurrence)
        return cls(np.clip(atoms, 0, 1), vectors[0] ** 2, smooth=True, beta=(a, b))

    @property
    def mean(self) -> float:
        return float(self.atoms @ self.weights)

    def sample(self, size: int, rng: np.random.Generator) -> Floats:
        """Draw workers' accuracies."""
        if self.beta:
            return rng.beta(*self.beta, size)
        return rng.choice(self.atoms, size, p=self.weights)

    def __str__(self) -> str:
        """The text that `parse` reads."""
        if self.beta:
            return "beta:{:g},{:g}".format(*self.beta)
        return ",".join(f"{p:.4g}:{w:.4g}" for p, w in zip(self.atoms, self.weights, strict=True))
