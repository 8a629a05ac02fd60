"""Tables as HTML of a bounded size, for a notebook."""

from collections.abc import Callable, Sequence
from html import escape

from asktell import views
from asktell.text import counted
lazy from asktell.records import Trial

ROWS, COLUMNS, CHARACTERS = 30, 40, 500
GAP = "…"
NO_MATH = "tex2jax_ignore mathjax_ignore"  # or what stands between two dollar signs becomes a formula


def abridged[Item](items: Sequence[Item], most: int, written: Callable[[Item], str], gap: str) -> list[str]:
    """The first and the last ones, with a gap for the rest."""
    if len(items) <= most:
        return list(map(written, items))
    return [*map(written, items[: most // 2]), gap, *map(written, items[-most // 2 :])]


def client(url: str) -> str:
    return f"<div>The asktell server at {_link(url, url)}</div>"


def trials(listed: Sequence[Trial]) -> str:
    # One more than is shown, which becomes the gap.
    ends = [*listed[: ROWS // 2 + 1], *listed[-ROWS // 2 :]] if len(listed) > ROWS else listed
    return _block(_table(views.trials(ends), len(listed)))


def sections(tables: Sequence[views.Table], link: str | None = None) -> str:
    parts = [_table(table, len(table.rows)) for table in tables]
    return _block("".join(parts) + (f"<p>{_link(link, 'Open in the dashboard')}</p>" if link else ""))


def _block(content: str) -> str:
    return f'<div class="{NO_MATH}">{content}</div>'


def _link(url: str, text: str) -> str:
    return f'<a href="{escape(url)}" target="_blank" rel="noopener">{escape(text)}</a>'


def _table(table: views.Table, length: int) -> str:
    title = f"<p><b>{escape(table.title)}</b></p>" if table.title else ""
    if not table.rows:
        return title
    head = f"<thead>{_row(table.header, 'th')}</thead>" if table.header else ""
    body = "".join(abridged(table.rows, ROWS, _row, _row([GAP] * len(table.rows[0]))))
    size = f"<p>{counted(length, 'row')}, {counted(len(table.rows[0]), 'column')}</p>"
    is_cut = length > ROWS or len(table.header) > COLUMNS
    return f"{title}<table>{head}<tbody>{body}</tbody></table>{size if is_cut else ''}"


def _row(texts: Sequence[str], tag: str = "td") -> str:
    def cell(text: str) -> str:
        shown = text if len(text) <= CHARACTERS else text[:CHARACTERS] + GAP
        return f'<{tag} style="text-align: left">{escape(shown)}</{tag}>'

    return f"<tr>{''.join(abridged(texts, COLUMNS, cell, cell(GAP)))}</tr>"
