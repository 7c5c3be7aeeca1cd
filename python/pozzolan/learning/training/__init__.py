"""Training a formula from scratch: GEP, MEP, M5P trees and small networks."""

from pozzolan.learning.training.procedure import train

__all__ = ["train"]
