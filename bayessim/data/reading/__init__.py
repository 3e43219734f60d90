"""Table files, as people save them, turned into numeric and categorical columns."""

from bayessim.data.reading.read import Table, notes_of, read_table

__all__ = ["Table", "notes_of", "read_table"]
