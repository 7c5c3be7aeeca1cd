"""Lab tables, as people save them.

- `opening` tells the format. `delimited`, `workbook` (through `sheets`) or `parquet` reads it, `layout` finds
  the header, and `screening` marks the rows that are no tests. That gives a `Table`.
- `selection` finds a model's inputs. `evidence` weighs each column, `matching` takes the best, `masses` derives
  ratios, `ambiguities` refuses what is still in doubt, and `sources` read the values.
- `measured` gathers the tests that a command learns from, and `lab_tests` does so for Python.
- `results` makes the new columns. `extending`, `retyping` and `writing` put the rows out again beside them.

The names load when they are first used, since `vocabulary`, `default_inputs` and `escaping` must work without polars.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
