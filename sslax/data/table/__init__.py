"""Tables as people save them: their cells, and the features and labels that those stand for."""

from sslax.data.table.cells import TABLE_SUFFIXES, Table, read_table
from sslax.data.table.encoding import Encoding, encode_table, fit_encoding
from sslax.data.table.labels import table_dataset

__all__ = [
    "TABLE_SUFFIXES",
    "Encoding",
    "Table",
    "encode_table",
    "fit_encoding",
    "read_table",
    "table_dataset",
]
