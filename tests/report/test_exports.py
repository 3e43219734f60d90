import csv
import io
import re

import pandas as pd
from hypothesis import example, given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from bayessim.report.exports import Table
from bayessim.report.spreadsheets import frame_csv

names = st.text("a가$%&#_{}\\~^<>|*`[]=+-@\"',!()", min_size=1, max_size=8)


def table_of(name):
    return Table.of("title", ["class", name], [[name, "1 ± 2"]])


@given(names)
@example("[a](b)")
@example("<b>*a*|")
def test_markdown_renders_a_name_as_itself(name):
    tokens = MarkdownIt().enable(["table", "strikethrough"]).parse(table_of(name).to_markdown())
    cells = [token.children for token in tokens if token.type == "inline"][1:]
    assert {part.type for cell in cells for part in cell} == {"text"}
    assert ["".join(part.content for part in cell) for cell in cells] == [
        "class",
        name,
        name,
        "1 ± 2",
    ]


@given(names)
def test_latex_has_no_special_character_left_bare(name):
    row = table_of(name).to_latex().split("\\midrule\n")[1].splitlines()[0]
    cell = row.removesuffix(r" & 1 $\pm$ 2 \\")
    bare = re.sub(r"\\text[a-z]+\{\}|\\[&%$#_{}]|\{[\[\]*]\}", "a", cell)
    assert len(bare) == len(name)
    assert not set(bare) & set("$%&#_{}\\~^<>|[*")


def test_signed_labels_stay_as_they_are():
    assert frame_csv(pd.DataFrame({"y": ["-1", "+1", "-1+1"]})) == b'"y"\n"-1"\n"+1"\n"\'-1+1"\n'


@given(names)
def test_csv_holds_no_formula(name):
    safe = "'" + name if name[0] in "=+-@" else name
    assert list(csv.reader(io.StringIO(table_of(name).to_csv()))) == [
        ["class", safe],
        [safe, "1 ± 2"],
    ]
    written = frame_csv(pd.DataFrame({name: [name], "number": [-0.1]})).decode()
    assert list(csv.reader(io.StringIO(written))) == [[safe, "number"], [safe, "-0.1"]]
