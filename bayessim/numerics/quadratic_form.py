"""Tails of a quadratic form in normals, by contour integration through the saddle point.

With z standard normal and y = z + m, the form Q = c + Σ_j (λ_j y_j² + b_j y_j) has the cumulant
function K(s) = c s + Σ_j (-½ log(1 - 2 λ_j s) + s (γ_j + β_j s) / (1 - 2 λ_j s)), where
β = b² / 2 and γ = λ m² + b m. Then P(Q > 0) = ∫ exp(K(s)) / s ds / 2πi upwards through any s > 0
at which K exists. Nothing is divided by λ, so nearly linear forms lose no accuracy.

This is Imhof's inversion for the generalised chi-square distribution, moved as Rice and Helstrom
move it: the trapezoid rule runs along a hyperbola near the path of steepest descent.
"""

import math

import numpy as np

from bayessim.numerics.arrays import EPS, Floats
from bayessim.numerics.jit import inner_kernel, kernel

_BEND = 0.4  # below 1, so that a normal term decays along the contour whichever way it bends
_FIRST_STEP = 0.3
_MOST_NODES = 300  # at the first step
_MOST_HALVINGS = 7
_MOST_NEWTON_STEPS = 500
# Rows of `terms`: the form's coefficients, and those that `_tilt` derives from them.
_LAMBDA, _BETA, _GAMMA, _P, _Q = range(5)


@kernel
def smaller_tails(
    lam: Floats, beta: Floats, gamma: Floats, constants: Floats, tolerance: float, out: Floats
) -> None:
    """For forms (n, d) and constants (n, t), the tail of Q on the side of 0 without its mean.

    Fills out (4, n, t) with the side (1 for Q > 0, else -1), the log of the tail, a bound on its
    relative error, and the rate at which its log changes with the constant.
    """
    terms = np.empty((5, lam.shape[1]))
    for i in range(constants.shape[0]):
        mean = 0.0
        for j in range(lam.shape[1]):
            mean += lam[i, j] + gamma[i, j]
        for t in range(constants.shape[1]):
            side = 1.0 if mean + constants[i, t] < 0 else -1.0
            for j in range(lam.shape[1]):
                terms[_LAMBDA, j] = side * lam[i, j]
                terms[_BETA, j] = beta[i, j]
                terms[_GAMMA, j] = side * gamma[i, j]
            log_tail, error, rate = _upper_tail(terms, side * constants[i, t], tolerance)
            out[0, i, t] = side
            out[1, i, t] = log_tail
            out[2, i, t] = error
            out[3, i, t] = rate


@inner_kernel
def _upper_tail(terms: Floats, c: float, tolerance: float) -> tuple[float, float, float]:
    """log P(Q > 0), its relative error, and the saddle point."""
    s, width = _saddle(terms, c)
    if s == math.inf:
        return -math.inf, 0.0, 0.0
    log_peak, drift, size = _tilt(terms, c, s)
    negligible = 1e-3 * tolerance * width / s
    # Terms of very different sizes hide which way the integrand decays, so try both.
    step = _FIRST_STEP
    nodes = float(_MOST_NODES)
    bend = total = 0.0
    for trial in (-_BEND, _BEND):
        found, used = _sum(terms, s, width, drift, trial, step, step, nodes, negligible)
        if used < nodes:
            bend = trial
            nodes = used
            total = found + width / s / 2  # with the half weight of the node at the saddle
    if bend == 0:
        return 0.0, math.inf, s
    reach = nodes * step
    change = math.inf
    for _ in range(_MOST_HALVINGS):
        between = _sum(terms, s, width, drift, bend, step / 2, step, reach / step, 0.0)[0]
        change = abs(between - total) / abs(between + total)
        total += between
        step /= 2
        if change < tolerance:
            break
    if not total > 0:
        return 0.0, math.inf, s
    error = change + 1e-2 * tolerance + EPS * (4 * size + terms.shape[1] + 50)
    return log_peak + math.log(total * step / math.pi), error, s


@inner_kernel
def _saddle(terms: Floats, c: float) -> tuple[float, float]:
    """The minimum of K(s) - log s and its width; infinite where Q is never positive."""
    low, high = 0.0, math.inf  # a bracket for Newton's method
    highest = c  # that Q can be
    variance = 0.0
    for j in range(terms.shape[1]):
        lam, beta, gamma = terms[_LAMBDA, j], terms[_BETA, j], terms[_GAMMA, j]
        variance += 2 * (lam * lam + abs(beta + 2 * lam * gamma))
        if lam < 0:
            highest -= beta / (2 * lam)
        elif lam > 0 or beta > 0:
            highest = math.inf
            if lam > 0:
                high = min(high, 0.5 / lam)
    if not highest > 0:
        return math.inf, 0.0
    s = min(1 / math.sqrt(variance), high / 2)
    width = 0.0
    for _ in range(_MOST_NEWTON_STEPS):
        slope, curvature = c - 1 / s, 1 / (s * s)
        for j in range(terms.shape[1]):
            lam, beta, gamma = terms[_LAMBDA, j], terms[_BETA, j], terms[_GAMMA, j]
            r = 1 / (1 - 2 * lam * s)
            slope += r * (lam + r * (gamma + 2 * beta * s * (1 - lam * s)))
            curvature += 2 * r * r * (lam * lam + r * abs(beta + 2 * lam * gamma))
        width = 1 / math.sqrt(curvature)
        if slope < 0:
            low = s
        else:
            high = s
        newton = s - slope / curvature
        if abs(slope) * width < 0.02 or newton == s:
            break
        s = newton if low < newton < high else (low + high) / 2
    return s, width


@inner_kernel
def _tilt(terms: Floats, c: float, s: float) -> tuple[float, float, float]:
    """Write K(s + u) = K(s) + drift u + Σ (-½ log(1 - p u) + q u² / (1 - p u)).

    Puts p and q in `terms`, and returns K(s), the drift, and the size of what was summed.
    """
    value = c * s
    drift = c
    size = abs(value)
    value_lost = drift_lost = 0.0
    for j in range(terms.shape[1]):
        lam, beta, gamma = terms[_LAMBDA, j], terms[_BETA, j], terms[_GAMMA, j]
        r = 1 / (1 - 2 * lam * s)
        terms[_P, j] = 2 * lam * r
        terms[_Q, j] = (beta + 2 * lam * gamma) * r**3
        half_log = 0.5 * math.log1p(-2 * lam * s)
        size += abs(half_log) + s * r * (abs(gamma) + beta * s + abs(lam))
        # Kahan's compensated sums: thousands of equal terms would all round the same way.
        term = s * r * (gamma + beta * s) - half_log - value_lost
        value_lost = ((value + term) - value) - term
        value += term
        term = r * r * (gamma + 2 * beta * s * (1 - lam * s)) - drift_lost
        drift_lost = ((drift + term) - drift) - term
        drift += term
    return value, drift, size


@inner_kernel
def _sum(
    terms: Floats,
    s: float,
    width: float,
    drift: float,
    bend: float,
    first: float,
    step: float,
    nodes: float,
    negligible: float,
) -> tuple[float, float]:
    """Σ Im(integrand) on u = width (bend (cosh t - 1) + i sinh t), at t = first, first + step, ...

    Also the number of nodes until the integrand was negligible; `nodes` if it never was.
    """
    total = 0.0
    growth = math.exp(first)  # exp(t), advanced by a product in place of an exponential
    ratio = math.exp(step)
    for node in range(int(nodes + 0.5)):
        cosh = width * (growth + 1 / growth) / 2
        sinh = width * (growth - 1 / growth) / 2
        growth *= ratio
        x, y = bend * (cosh - width), sinh
        log_size, angle = _exponent(terms, drift, x, y)
        size = math.exp(log_size) / ((s + x) ** 2 + y * y)
        # du/dt times the conjugate of s + u
        real = bend * sinh * (s + x) + cosh * y
        imag = cosh * (s + x) - bend * sinh * y
        total += size * (real * math.sin(angle) + imag * math.cos(angle))
        if size * (abs(real) + abs(imag)) < negligible:
            return total, node + 1.0
        if negligible > 0 and not log_size < 4:  # it grows, so the contour bends the wrong way
            break
    return total, nodes


@inner_kernel
def _exponent(terms: Floats, drift: float, x: float, y: float) -> tuple[float, float]:
    """The real and imaginary parts of K(s + u) - K(s) at u = x + iy.

    Σ log(1 - p u) is taken as one log of a product, whose turns about zero are counted.
    """
    sum_real = sum_imag = 0.0  # Σ q / (1 - p u)
    real, imag = 1.0, 0.0  # Π (1 - p u), over exp(log_scale)
    turns = log_scale = 0.0
    for j in range(terms.shape[1]):
        a, b = 1 - terms[_P, j] * x, -terms[_P, j] * y
        weight = terms[_Q, j] / (a * a + b * b)
        sum_real += weight * a
        sum_imag -= weight * b
        was_above = imag >= 0
        real, imag = real * a - imag * b, real * b + imag * a
        if was_above and imag < 0 < b:
            turns += 1
        elif not was_above and b < 0 <= imag:
            turns -= 1
        size = abs(real) + abs(imag)
        if not 1e-50 < size < 1e50:
            real /= size
            imag /= size
            log_scale += math.log(size)
    square_real, square_imag = x * x - y * y, 2 * x * y
    log_modulus = log_scale + 0.5 * math.log(real * real + imag * imag)
    angle = math.atan2(imag + 0.0, real) + 2 * math.pi * turns
    return (
        drift * x + square_real * sum_real - square_imag * sum_imag - log_modulus / 2,
        drift * y + square_real * sum_imag + square_imag * sum_real - angle / 2,
    )
