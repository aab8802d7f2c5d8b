"""Student's t law, without the cost of importing SciPy."""

from statistics import NormalDist


def t_quantile(probability: float, freedom: float) -> float:
    """By Fisher's series. At 0.95 it is off by 5% with one degree of freedom, and 0.3% with two."""
    z = NormalDist().inv_cdf(probability)
    terms = (
        z,
        (z**3 + z) / 4,
        (5 * z**5 + 16 * z**3 + 3 * z) / 96,
        (3 * z**7 + 19 * z**5 + 17 * z**3 - 15 * z) / 384,
        (79 * z**9 + 776 * z**7 + 1482 * z**5 - 1920 * z**3 - 945 * z) / 92160,
    )
    return float(sum(term / freedom**power for power, term in enumerate(terms)))
