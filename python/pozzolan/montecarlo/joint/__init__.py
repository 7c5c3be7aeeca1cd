"""Questions about several results, or many rows, at once.

ensemble.py checks a dict of models, and problem.py reads their inputs. errors.py finds which errors they share, and
graph.py builds their one graph, which shared_pass.py runs. Where that does not give the probability that any fails,
failure.py does, from boxes.py. correlation.py gives the results' correlations.
pooled_problem.py tells what many rows share, pool.py reduces them to one result, and pooled_tails.py finds its
small probabilities. several.py and across.py run each kind of question for propagation.py.
"""

from .ensemble import shared_quantities
from .graph import JointGraphs
from .problem import JointProblem
from .shared_pass import simulate_each

__all__ = ["JointGraphs", "JointProblem", "shared_quantities", "simulate_each"]
