"""What all charts share. A chart is Plotly's JSON: `data` and `layout`."""

import html
from typing import Any

from dgl_hvgae.text import printable

Chart = dict[str, Any]
# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#000000", "#f0e442")
ACCENT, INK, MUTED, GRID = COLOURS[0], "#1d252d", "#a9b2bc", "#e8ebee"
HIDDEN_AXIS = {"visible": False}


def label(text: object, most: int = 60) -> str:
    """A user's text for Plotly, which reads tags and entities in every label."""
    shown = printable(str(text))
    return html.escape(shown if len(shown) <= most else shown[: most - 1] + "…", quote=False)


def axis(title: str = "", **settings: Any) -> dict[str, Any]:
    return {
        "title": {"text": title, "font": {"size": 12}},
        "gridcolor": GRID,
        "zeroline": False,
        "automargin": True,
        **settings,
    }


def colour(position: int) -> str:
    return COLOURS[position % len(COLOURS)]


def chart(traces: list[dict[str, Any]], height: int = 260, **layout: Any) -> Chart:
    shared = {
        "height": height,
        "margin": {"l": 10, "r": 10, "t": 10, "b": 10},
        "font": {"family": "system-ui, sans-serif", "size": 12, "color": INK},
        "legend": {"orientation": "h", "y": 1, "yanchor": "bottom"},
        "showlegend": False,
        "hovermode": "closest",
    }
    return {"data": traces, "layout": shared | layout}
