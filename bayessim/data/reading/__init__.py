"""Table files, as people save them, turned into numeric and categorical columns.

`formats` tells what a file is and hands it to a reader, which gives a `Grid` of cells as they were
written. `read` then gives each column a type: `numbers` reads numerals, and `spelling` levels.
"""

from bayessim.data.reading.read import OpenTable, Table, notes_of, open_table, read_table

__all__ = ["OpenTable", "Table", "notes_of", "open_table", "read_table"]
