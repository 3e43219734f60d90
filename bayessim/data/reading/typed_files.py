"""Formats whose columns carry their own types, each read by its own library."""

import io
import re
from collections.abc import Callable
from typing import Any

import pandas as pd

from bayessim.core.limits import check_limit

_ARFF_ATTRIBUTE = r"""(?im)^( *@attribute +('[^'\n]*'|"[^"\n]*"|\S+) +)"""
# The ARFF reader has no type for dates, which stay text here as they do in a CSV file.
_ARFF_DATE = re.compile(_ARFF_ATTRIBUTE + r"date\b.*$")
# It would also cut the decimals off an "integer", which the format takes to be any number.
_ARFF_INTEGER = re.compile(_ARFF_ATTRIBUTE + r"(integer|real)\b.*$")


def read_parquet(data: bytes) -> pd.DataFrame:
    from pyarrow.parquet import read_metadata, read_table

    metadata = read_metadata(io.BytesIO(data))
    check_limit("table cells", metadata.num_rows * metadata.num_columns)
    table = read_table(io.BytesIO(data))
    table.validate(full=True)  # damaged text would otherwise fail only when it is used
    frame = table.to_pandas()
    has_named_index = any(frame.index.names)
    return frame.reset_index(drop=not has_named_index)


def read_stata(data: bytes) -> pd.DataFrame:
    import pyreadstat

    return _with_value_labels(pyreadstat.read_dta, data)


def read_spss(data: bytes) -> pd.DataFrame:
    import pyreadstat

    return _with_value_labels(pyreadstat.read_sav, data)


def _with_value_labels(reader: Callable[..., Any], data: bytes) -> pd.DataFrame:
    """A column whose every value has a label is categorical; one with a few labels is numeric."""
    # Only a reading that keeps the codes of gaps reports which they are.
    _, layout = reader(io.BytesIO(data), metadataonly=True, user_missing=True)
    check_limit("table cells", (layout.number_rows or 0) * layout.number_columns)
    frame, metadata = reader(io.BytesIO(data))
    for name, labels in metadata.variable_value_labels.items():
        labels = {code: text for code, text in labels.items() if not _is_gap(code, name, layout)}
        if frame[name].dropna().isin(list(labels)).all():
            levels = list(dict.fromkeys(labels.values()))
            frame[name] = pd.Categorical(frame[name].map(labels), levels)
    return frame


def _is_gap(code: Any, name: str, layout: Any) -> bool:
    """SPSS declares ranges of codes as missing; Stata's are letters in a column of numbers."""
    if isinstance(code, str) and layout.readstat_variable_types[name] != "string":
        return True
    return any(span["lo"] <= code <= span["hi"] for span in layout.missing_ranges.get(name, ()))


def read_arff(text: str) -> pd.DataFrame:
    import arff

    text = re.sub(r"\r\n?", "\n", text).replace("\t", " ")
    attributes = len(re.findall(r"(?im)^ *@attribute\s", text))
    check_limit("table cells", (text.count("\n") - attributes) * attributes)
    text = _ARFF_DATE.sub(r"\1string", text)
    contents = arff.loads(_ARFF_INTEGER.sub(r"\1numeric", text))
    frame = pd.DataFrame(contents["data"], columns=[name for name, _ in contents["attributes"]])
    for name, kind in contents["attributes"]:
        if isinstance(kind, list):
            frame[name] = pd.Categorical(frame[name], [level for level in kind if level])
        elif kind != "STRING":
            frame[name] = frame[name].astype(float)
    return frame
