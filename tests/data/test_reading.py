import io
import zipfile

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import bayessim as bs
from bayessim.core.limits import LIMITS
from bayessim.data.reading.spelling import Spellings, as_levels, tidy

CLEAN = "size,weight,kind\n1.5,1200,cat\n2.25,,dog\n-0.5,950,dog\n4,13000,cat\n3,800,\n"
TRUTH = {
    "size": [1.5, 2.25, -0.5, 4, 3],
    "weight": [1200, None, 950, 13000, 800],
    "kind": ["cat", "dog", "dog", "cat", None],
}
GERMAN = CLEAN.replace(",", ";").replace(".", ",")


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("reading") / "table.csv"

    def read(content, **options):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return bs.read_table(path, **options)

    return read


def plain(frame):
    return frame.astype(object).where(frame.notna(), None).to_dict("list")


SAME = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "decimal commas": GERMAN,
    "thousands points": GERMAN.replace("1200", "1.200").replace("13000", "13.000"),
    "thousands spaces": GERMAN.replace("13000", "13\u00a0000"),
    "thousands commas": CLEAN.replace("1200", '"1,200"'),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "old line ends": CLEAN.replace("\n", "\r"),
    "title": "Pets, as weighed\n\n" + CLEAN,
    "title with separators": "Pets;;\n;;\nsep=;\n" + GERMAN,
    "empty rows": CLEAN.replace("dog\n", "dog\n\n,,\n  \n"),
    "empty column": CLEAN.replace("\n", ",\n"),
    "spaces": CLEAN.replace(",", " , "),
    "letter case": CLEAN.replace("950,dog", "950,DOG"),
    "gaps": CLEAN.replace(",,", ",NA,").replace("800,", "800,?"),
    "full-width digits": CLEAN.replace("950", "９５０").replace("-", "−"),
    "total": CLEAN + "10.25,15950,Total\n",
    "joined files": CLEAN.replace("4,13", "size,weight,kind\n4,13"),
}


@pytest.mark.parametrize("content", SAME.values(), ids=SAME)
def test_a_file_as_people_save_it_reads_as_the_clean_one(read, content):
    assert plain(read(content)) == TRUTH


@pytest.mark.parametrize(
    ("encoding", "name", "level"),
    [
        ("utf-8", "kind", "Buë Vümî-Feçdénô"),
        ("cp949", "진단", "정상"),
        ("utf-16", "진단", "정상"),
        ("cp1252", "Größe", "Adélie"),
    ],
)
def test_encodings(read, encoding, name, level):
    frame = read(CLEAN.replace("kind", name).replace("cat", level).encode(encoding))
    assert frame[name].iloc[0] == level


def test_workbooks_and_parquet(read):
    book = io.BytesIO()
    with pd.ExcelWriter(book) as writer:
        pd.DataFrame([["Exported today"]]).to_excel(writer, sheet_name="cover", index=False)
        pd.DataFrame(TRUTH).to_excel(writer, sheet_name="pets", startrow=2, startcol=1, index=False)
    assert plain(read(book.getvalue())) == TRUTH
    assert plain(read(pd.DataFrame(TRUTH).convert_dtypes().to_parquet())) == TRUTH
    stray = pd.DataFrame({"x": ["1", "2", "oops"]}).to_parquet()
    with pytest.raises(bs.InputError, match="Row 3 has 'oops'"):
        read(stray)
    with pytest.raises(bs.InputError, match="Did you mean 'pets'"):
        read(book.getvalue(), sheet="pet")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("Title\n\n" + CLEAN.replace("950", "heavy"), "Row 6 has 'heavy' in 'weight'"),
        (CLEAN.replace("2.25", "inf"), "Row 3 has 'inf'"),
        (CLEAN.replace("2.25", "1e999"), "Row 3 has an infinite 'size'"),
        (CLEAN.replace("2.25", "2,25"), "Row 3, which starts '2', has 4 cells"),
        (CLEAN.replace("2.25,,", "2.25,"), "Row 3, .* has 2 cells"),
        (CLEAN.replace("weight", "size"), "2 columns are named 'size'"),
        ("x;y\n1,234;a\n2,500;b\n", "Row 2 has '1,234' in 'x', which can be read in two ways"),
        ("x,y\n", "no rows"),
        ("", "empty"),
        (b"PK\x03\x04 not a workbook", "cannot be read"),
        (b"PAR1 not Parquet", "cannot be read"),
    ],
)
def test_a_fault_is_named_with_its_row(read, content, cause):
    with pytest.raises(bs.InputError, match=cause):
        read(content)


def test_options_settle_what_is_ambiguous(read):
    assert read("x;y\n1,234;a\n", decimal=",")["x"].item() == 1.234
    assert read("x;y\n1,234;a\n", decimal=".")["x"].item() == 1234
    doors = "doors,y\n2,a\n4.0,b\n4,b\n5more,a\n"
    assert list(read(doors, categorical=["Doors"])["doors"]) == ["2", "4", "4", "5more"]
    assert list(read(doors, ignore=["doors"])) == ["y"]


def test_levels_that_only_look_like_slips_are_kept(read):
    frame = read("gene,pain\n" + "AA,None\nAa,mild\naa,None\n" * 3)
    assert list(frame["gene"].cat.categories) == ["AA", "Aa", "aa"]
    assert frame["pain"].notna().all()


def test_a_first_case_with_a_typographic_minus_is_no_header(read):
    assert read("1,7.5,−0.4,a\n2,3.5,0.2,a\n1,2.5,0.1,b\n")["V3"].tolist() == [-0.4, 0.2, 0.1]


def test_identifiers_that_differ_in_case_stay_apart(read):
    ids = [f"{start}{number}" for number in range(600) for start in ("abc", "aBC")]
    found = read("id,x\n" + "".join(f"{each},1\n" for each in ids))["id"]
    assert found.tolist() == ids and found.cat.categories.tolist() == sorted(ids)


@given(st.lists(st.text("aAeé\u0301ßsSσςΣ가\u1100\u1161ａ _.\u00a0\u200b", max_size=3), min_size=1))
def test_two_cells_are_one_level_if_one_would_name_the_other(endings):
    cells = [f"word{ending}" for ending in endings]
    levels = as_levels(pd.Series(cells), [])
    assert set(levels) == set(levels.categories) <= set(map(tidy, cells))
    for cell, level in zip(cells, levels, strict=True):
        same = [Spellings([tidy(cell)]).matching(other) is not None for other in cells]
        assert (levels == level).tolist() == same


def test_a_unit_beside_every_number_is_dropped(read):
    lines = "x,y\n" + "".join(f"{i}.5 mm,a\n" for i in range(20))
    assert read(lines)["x"].tolist() == [i + 0.5 for i in range(20)]
    with pytest.raises(bs.InputError, match="Row 22 has '2 cm'"):
        read(lines + "2 cm,a\n")


def test_limits_refuse_at_once(read, monkeypatch):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("sheet.xml", " " * 10**6)
    monkeypatch.setitem(LIMITS, "bytes in a table file", 10**5)
    monkeypatch.setitem(LIMITS, "table cells", 10)
    for content in ("x" * 10**6, packed.getvalue(), CLEAN, pd.DataFrame(TRUTH).to_parquet()):
        with pytest.raises(bs.InputError, match="past the limit"):
            read(content)


def assert_a_table_or_a_message(read, content):
    try:
        frame = read(content)
    except bs.InputError:
        return
    assert len(frame) and frame.columns.is_unique
    for _, column in frame.items():
        assert column.dtype == "category" or not np.isinf(column).any()


PIECES = [*',;\t\n\n\r" .-e\0', "1", "234", "x", "y", "NA", "가", "1e999", "%", "Total"]


@settings(max_examples=300)
@given(st.lists(st.sampled_from(PIECES), max_size=40).map("".join) | st.binary(max_size=40))
def test_any_bytes_give_a_table_or_a_message(read, content):
    assert_a_table_or_a_message(read, content)


def workbook():
    pd.DataFrame(TRUTH).to_excel(book := io.BytesIO())
    return book.getvalue()


FILES = [CLEAN.encode(), GERMAN.encode("utf-16"), pd.DataFrame(TRUTH).to_parquet(), workbook()]


@settings(max_examples=200)
@given(st.sampled_from(range(4)), st.integers(0, 10**4), st.binary(min_size=1, max_size=3))
def test_a_damaged_file_gives_a_table_or_a_message(read, kind, at, damage):
    content = FILES[kind]
    at %= len(content)
    assert_a_table_or_a_message(read, content[:at] + damage + content[at + len(damage) :])


@given(
    st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1, max_size=8),
    st.sampled_from([(",", "."), (";", ","), ("\t", "."), ("\t", ",")]),
)
def test_numbers_come_back_exactly(read, values, marks):
    frame = pd.DataFrame({"x": [0.5, *values], "y": "a"})
    text = frame.to_csv(index=False, sep=marks[0], decimal=marks[1])
    assert read(text)["x"].tolist() == frame["x"].tolist()
