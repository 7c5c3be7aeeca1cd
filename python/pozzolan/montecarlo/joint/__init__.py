"""Questions about several results, or many rows, at once.

problem.py reads a dict of models, errors.py finds which errors they share, and graph.py builds their one graph.
shared_pass.py runs that graph's smooth rows. For the others, failure.py gives the probability that any fails, from
boxes.py. correlation.py gives the results' correlations.
pooled_problem.py tells what many rows share, pool.py reduces them to one result, and pooled_tails.py finds its
small probabilities. several.py and across.py run each kind of question for propagation.py.
"""

from .graph import JointGraphs
from .problem import JointProblem, shared_quantities

__all__ = ["JointGraphs", "JointProblem", "shared_quantities"]
