"""Tables for a notebook."""

from collections.abc import Mapping, Sequence

_MOST_ROWS = 20


def html_table(columns: Mapping[str, Sequence[object]]) -> str:
    """The columns as HTML, with all text escaped and the middle of a long table left out."""
    import pandas as pd

    return pd.DataFrame(dict(columns)).to_html(index=False, max_rows=_MOST_ROWS, border=0)
