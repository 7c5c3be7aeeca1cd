"""Models: formulas with their parameters, validity and error.

stage.py holds the records, equation.py parses one, chain.py joins several, and model.py is their face.
"""

from .check import Check
from .model import Model
from .stage import Caution, ModelError, Pole, Quantity, Stage

__all__ = ["Caution", "Check", "Model", "ModelError", "Pole", "Quantity", "Stage"]
