"""Functions that other languages have, and that a formula writes out, in `x` and `y`. The names are C's."""

COMPOUNDS = {
    "fabs": "abs(x)",
    "fmod": "where(x < 0, -(-x % abs(y)), x % abs(y))",
    "trunc": "where(x < 0, ceil(x), floor(x))",
    "erfc": "2*normal_cdf(-sqrt(2)*x)",
    "asinh": "s = where(x < 0, -1, 1); s*log1p(s*x + x*(x/(1 + hypot(1, x))))",
    "acosh": "log(x + sqrt(x - 1)*sqrt(x + 1))",
    "atanh": "(log1p(x) - log1p(-x))/2",
}
