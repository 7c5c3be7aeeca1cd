"""A trend, and a Gaussian process for what it misses.

procedure.py leads from a table to a stage. trends.py and features.py prepare the tests, kernel.py holds the
covariance, and likelihood.py learns its settings. regression.py and inducing.py find the weights, variance.py the
local variance, and writing.py turns both into formulas. error.py scales that variance to held-out tests.
"""
