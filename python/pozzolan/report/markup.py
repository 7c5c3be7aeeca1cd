"""HTML in which any text that is not marked as `Html` is escaped."""

import base64
import html
import io
import warnings
from collections.abc import Iterable, Sequence
from numbers import Real

from matplotlib import rc_context
from matplotlib.figure import Figure

from ..wording import legible


class Html(str):
    """Text that is markup already."""


def tag(name: str, /, *children: object, **attributes: str) -> Html:
    """Write an element. An attribute's name may end in `_`, as `class_` must."""
    listed = "".join(f' {key.rstrip("_")}="{html.escape(value)}"' for key, value in attributes.items())
    inner = "".join(x if isinstance(x, Html) else html.escape(str(x)) for x in children)
    return Html(f"<{name}{listed}>" + ("" if name in ("img", "meta") else f"{inner}</{name}>"))


def figure_text(value: object, digits: int = 4) -> str:
    """Round a number for reading; a missing one is a dash."""
    if not isinstance(value, Real):
        return "–" if value is None else str(value)
    return "–" if value != value else legible(float(value), digits).replace("-", "−")


def table(header: Sequence[object], rows: Iterable[Sequence[object]], numeric: Iterable[int] = ()) -> Html:
    """Write a table, with the `numeric` columns set to the right."""
    right = set(numeric)

    def row(cell: str, values: Sequence[object]) -> Html:
        return tag(
            "tr",
            *(tag(cell, x, class_="number") if i in right else tag(cell, x) for i, x in enumerate(values)),
        )

    body = tag("tbody", *(row("td", values) for values in rows))
    return tag("div", tag("table", tag("thead", row("th", header)), body), class_="wide")


def bullets(items: Iterable[object]) -> Html:
    listed = [tag("li", *item) if isinstance(item, tuple) else tag("li", item) for item in items]
    return tag("ul", *listed) if listed else Html()


def picture(figure: Figure, caption: str) -> Html:
    drawing = io.BytesIO()
    # The browser sets the text, so a glyph that matplotlib lacks is no loss. The salt makes ids repeat.
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "pozzolan"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(drawing, format="svg", dpi=150, metadata={"Date": None, "Creator": None})
    source = "data:image/svg+xml;base64," + base64.b64encode(drawing.getvalue()).decode()
    return tag("figure", tag("img", src=source, alt=caption), tag("figcaption", caption))
