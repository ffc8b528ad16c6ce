"""The pieces of a page. Each takes plain text, and escapes it."""

import base64
import io
import warnings
from collections.abc import Callable, Iterable
from html import escape

import pandas as pd

_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #1b1b1b; background: #fff;
  max-width: 50rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere }
h1 { font-size: 1.7rem; line-height: 1.25 }
h2 { font-size: 1.25rem; margin-top: 2.2rem; border-bottom: 1px solid #ccc; break-after: avoid }
.lead, .warning { padding: .7rem 1rem; border-left: 5px solid #0072B2; background: #eef5fa }
.lead { font-size: 1.1rem }
.verdict { font-size: 1.2rem; font-weight: 600 }
.warning { border-left: 5px double #D55E00; background: #fdf1e7 }
.note, figcaption { color: #505050; font-size: .9rem }
figure { margin: 1.2rem 0; break-inside: avoid }
img { width: 100% }
.table { overflow-x: auto }
table { border-collapse: collapse; width: 100%; font-variant-numeric: tabular-nums }
th, td { text-align: left; vertical-align: top; padding: .25rem .6rem;
  border-bottom: 1px solid #e2e2e2; overflow-wrap: break-word; max-width: 22rem }
th { border-color: #888 }
summary { cursor: pointer; margin: .6rem 0; color: #005a8c }
pre { white-space: pre-wrap; background: #f5f5f5; padding: .7rem 1rem }
tr, .lead, .warning { break-inside: avoid }
@media (max-width: 34rem) {
  body { margin-top: 1rem }
  h1 { font-size: 1.35rem }
  table { font-size: .72rem }
  th, td { padding: .25rem .15rem }
}
@media print {
  body { font-size: 10pt; margin: 0; max-width: none }
  h1 { font-size: 15pt } h2, .verdict { font-size: 12pt; margin-top: 1rem }
  .lead { font-size: 10.5pt } .note, figcaption { font-size: 8.5pt }
  details:not([open], .printed) { display: none }
  .printed::details-content { content-visibility: visible }
  summary { list-style: none; color: inherit } .printed { break-inside: avoid }
  h2 + p { break-after: avoid } td, th { padding-block: 0.15rem } p { margin-block: 0.5rem }
}
"""
# The page runs nothing and fetches nothing, and tells the browser to hold it to that.
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"


def document(title: str, parts: Iterable[str]) -> str:
    """A whole page around `parts`, which are HTML."""
    head = (
        f'<meta charset="utf-8"><meta http-equiv="Content-Security-Policy" content="{_POLICY}">'
        f'<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"{text(title, 'title')}<style>{_STYLE}</style>"
    )
    body = "\n".join([text(title, "h1"), *parts])
    return f'<!DOCTYPE html>\n<html lang="en"><head>{head}</head>\n<body>\n{body}\n</body></html>\n'


def text(words: str, tag: str = "p", kind: str | None = None) -> str:
    """One element of text."""
    return f"<{tag}{f' class={kind}' if kind else ''}>{escape(words)}</{tag}>"


def bullets(lines: Iterable[str]) -> str:
    """A list."""
    return f"<ul>{''.join(text(line, 'li') for line in lines)}</ul>"


def table(frame: pd.DataFrame) -> str:
    """A frame of text."""
    return f"<div class=table>{frame.to_html(index=False, border=0)}</div>"


def folded(summary: str, inner: str, is_printed: bool = False) -> str:
    """HTML that shows when the reader asks for it; on paper, also if it `is_printed`."""
    return f"<details{' class=printed' * is_printed}>{text(summary, 'summary')}{inner}</details>"


def picture(draw: Callable[..., object], height: float, caption: str) -> str:
    """The plot that `draw(ax=…)` makes, held in the page."""
    import matplotlib.style
    from matplotlib.figure import Figure

    image = io.BytesIO()
    # Text is left to the browser, which has fonts for the scripts that Matplotlib's own lacks.
    settings = {"svg.fonttype": "none", "svg.hashsalt": "report"}
    with matplotlib.style.context(["default", settings]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure = Figure((8, height), layout="constrained")
        draw(ax=figure.subplots())
        figure.savefig(image, format="svg", dpi=200, metadata={"Date": None})
    source = f"data:image/svg+xml;base64,{base64.b64encode(image.getvalue()).decode()}"
    shown = f'<img alt="{escape(caption)}" src="{source}">'
    return f"<figure>{shown}{text(caption, 'figcaption')}</figure>"
