"""Models in from other tools (`load`, `loads`) and out to other languages (`export`)."""

from .exporters import LANGUAGES, export
from .loading import FORMATS, indicators, load, loads

__all__ = ["FORMATS", "LANGUAGES", "export", "indicators", "load", "loads"]
