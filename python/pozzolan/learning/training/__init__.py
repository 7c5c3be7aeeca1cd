"""Training a formula from scratch: GEP, MEP, M5P trees and small networks."""

from .procedure import train

__all__ = ["train"]
