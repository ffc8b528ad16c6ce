"""How things show in a notebook."""

from collections.abc import Iterable
from html import escape

import pandas as pd

_SHOWN = 10


def card(title: str, facts: Iterable[str], frame: pd.DataFrame | None = None) -> str:
    """HTML with a title, a line for each fact and the head of a frame. All text stays text."""
    lines = "".join(f"<br>{escape(fact)}" for fact in facts)
    table = "" if frame is None else frame.head(_SHOWN).to_html(index=False, border=0)
    if frame is not None and len(frame) > _SHOWN:
        table += f"<p>The first {_SHOWN} of {len(frame):,} lines.</p>"
    # Without these classes a notebook would typeset a label such as $x^2$.
    return (
        f'<div class="tex2jax_ignore mathjax_ignore">'
        f"<p><strong>{escape(title)}</strong>{lines}</p>{table}</div>"
    )
