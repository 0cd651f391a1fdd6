#!/usr/bin/env python3
"""Prints the polynomials and constants of the WGSL float functions. Needs NumPy."""

import math
from collections.abc import Callable, Iterator
from fractions import Fraction

import numpy as np

Function = Callable[[float], float]


def fit(name: str, degree: int, low: float, high: float, target: Function, scale: Function) -> None:
    """Minimises the worst |p(v) - target(v)| / scale(v), rounding one coefficient to f32 at a time."""
    v = (low + high) / 2 + (high - low) / 2 * np.cos(np.pi * (np.arange(2000) + 0.5) / 2000)
    size = np.abs(np.vectorize(scale)(v))
    rest = np.vectorize(target)(v) / size
    basis = np.vander(v, degree + 1, increasing=True) / size[:, None]
    coefficients = []
    for first in range(degree + 1):
        weights = np.ones_like(v)
        for _ in range(60):  # Lawson's iteration
            root = np.sqrt(weights)
            best = np.linalg.lstsq(basis[:, first:] * root[:, None], rest * root, rcond=None)[0]
            weights *= np.abs(basis[:, first:] @ best - rest)
            weights /= weights.sum()
        coefficients.append(np.float32(best[0]))
        rest = rest - basis[:, first] * float(coefficients[-1])
    print(f"{name} (relative error {np.abs(rest).max():.1e}):", ", ".join(map(str, coefficients)))


def fit_odd(name: str, degree: int, end: float, f: Function) -> None:
    """f(x) = x + x^3 p(x^2)"""
    fit(name, degree, 1e-4, end**2, lambda s: (f(s**0.5) / s**0.5 - 1) / s, lambda s: f(s**0.5) / s**1.5)


def scaled_tail(v: float) -> float:
    """The normal distribution's tail at t, times (t + 3) exp(t^2 / 2), where v = (t - 3) / (t + 3)."""
    t = 3 * (1 + v) / (1 - v)
    return math.erfc(t / 2**0.5) / 2 * math.exp(t * t / 2) * (t + 3)


def log_tail(t: float) -> float:
    """The normal distribution's tail at t, as a power of two."""
    return math.log2(math.erfc(t / 2**0.5) / 2)


def pieces(value: Fraction, bits: list[int]) -> Iterator[float]:
    """Floats of so many bits each, whose sum is close to the value."""
    for width in bits:
        step = Fraction(2) ** (math.frexp(value)[1] - width)
        piece = round(value / step) * step
        value -= piece
        yield float(piece)


fit("expm1", 4, -0.35, 0.35, lambda r: (math.expm1(r) - r) / r**2, lambda r: math.expm1(r) / r**2)
fit("exp2", 5, -0.51, 0.51, lambda z: (2**z - 1 - z * math.log(2)) / z**2, lambda z: 2**z / z**2)
fit("log1p", 8, -0.293, 0.415, lambda f: (math.log1p(f) - f) / f**2, lambda f: math.log1p(f) / f**2)
fit("cos", 3, 1e-4, 0.63, lambda s: (math.cos(s**0.5) - 1) / s, lambda s: math.cos(s**0.5) / s)
fit_odd("sin", 2, 0.79, math.sin)
fit_odd("asin", 4, 0.5, math.asin)
fit_odd("atan", 7, 1, math.atan)
fit_odd("sinh", 3, 1, math.sinh)
fit_odd("tanh", 4, 0.625, math.tanh)
fit("erf", 6, 1e-6, 1, lambda s: math.erf(s**0.5) / s**0.5 - 1, lambda s: math.erf(s**0.5) / s**0.5)
fit("normal tail", 9, -1, 11 / 17, scaled_tail, scaled_tail)
# Less is asked where t times the tail is a subnormal f16.
fit("normal tail for f16", 10, 0, 6, log_tail, lambda t: max(1, 2 ** (-14 - log_tail(t)) / 6))

# Machin's formula.
terms = (Fraction((-1) ** (n // 2), n) * (Fraction(16, 5**n) - Fraction(4, 239**n)) for n in range(1, 160, 2))
pi = sum(terms, Fraction())
print("pi / 2:", *pieces(pi / 2, [12, 12, 12, 24]))
print("2 / pi:", hex(int(2**225 / pi)))
print("ln 2:", *pieces(Fraction(math.log(2)), [12, 24]))
print("2 / ln 2:", *pieces(Fraction(2 / math.log(2)), [12, 24]))
