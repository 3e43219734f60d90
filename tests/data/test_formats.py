"""Files as they are downloaded: packed, without a header, or from a statistics program."""

import bz2
import gzip
import io
import lzma
import zipfile

import numpy as np
import pandas as pd
import pyarrow as pa
import pyreadstat
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bayessim as bs
from bayessim.core.limits import LIMITS
from tests.data.test_reading import CLEAN, TRUTH, plain


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("formats") / "download"

    def read(content, **options):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return bs.read_table(path, **options)

    return read


def zipped(data, *others):
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name in ("pets.csv", *others):
            archive.writestr(name, data)
    return packed.getvalue()


PACKERS = {
    "gzip": gzip.compress,
    "bzip2": bz2.compress,
    "xz": lzma.compress,
    "zstd": lambda data: pa.compress(data, "zstd", asbytes=True),
    "zip": lambda data: zipped(data, "__MACOSX/._pets.csv"),
}


@pytest.mark.parametrize("pack", PACKERS.values(), ids=PACKERS)
def test_a_packed_file_is_read_within_the_limit(read, pack, monkeypatch):
    assert plain(read(pack(CLEAN.encode()))) == TRUTH
    with pytest.raises(bs.InputError, match="cannot be read"):
        read(pack(CLEAN.encode())[:-25])
    monkeypatch.setitem(LIMITS, "bytes in a table file", 10**4)
    with pytest.raises(bs.InputError, match="past the limit"):
        read(pack(CLEAN.encode() * 1000))


R_TABLE = """"size" "weight" "kind"
"1" 1.5 1200 "cat"
"2" 2.25 NA "dog"
"3" -0.5 950 "dog"
"4" 4 13000 "cat"
"5" 3 800 NA
"""
ARFF = """% Pets, as weighed
@RELATION pets
@attribute size\treal
@attribute 'weight' integer
@attribute kind {cat, dog, eel}
@data
1.5,1200,cat
2.25,?,dog
% the rest
-0.5,950,'dog'
{0 4, 1 13000}
3,800,?
"""
SAME = {
    "write.table": R_TABLE,
    "with tabs": R_TABLE.replace(" ", "\t"),
    "with commas": R_TABLE.replace(" ", ","),
    "without quotes": R_TABLE.replace('"', ""),
    "with decimal commas": R_TABLE.replace(".", ","),
    "below a title": "Pets\n\n" + R_TABLE.replace(" ", "\t").replace("\n", "\t\n"),
    "lined up": pd.DataFrame(TRUTH).fillna(np.nan).to_string(index=False),
    "ARFF": ARFF,
    "packed ARFF": gzip.compress(ARFF.replace("\n", "\r\n").encode()),
}


@pytest.mark.parametrize("content", SAME.values(), ids=SAME)
def test_other_text_formats(read, content):
    assert plain(read(content)) == TRUTH


@pytest.mark.parametrize("write", [pyreadstat.write_dta, pyreadstat.write_sav])
def test_stata_and_spss_with_their_value_labels(read, write, tmp_path):
    coded = pd.DataFrame(TRUTH).assign(kind=[1, 2, 2, 1, np.nan])
    labels = {"kind": {1: "cat", 2: "dog", 3: "eel"}, "weight": {800: "the least"}}
    write(coded, str(tmp_path / "pets"), variable_value_labels=labels)
    frame = read((tmp_path / "pets").read_bytes())
    assert plain(frame) == TRUTH
    assert list(frame["kind"].cat.categories) == ["cat", "dog", "eel"]


@pytest.mark.parametrize(
    "content",
    [
        "5.1,3.5,red\n4.9,3.0,red\n6.1,2.9,blue\n",
        "1,2,red\n4.9,3.0,red\n6.1,2.9,blue\n",
        "5.1,,red\n4.9,3.0,red\n6.1,2.9,blue\n",
        "5.1 3.5 0\n4.9 3.0 1\n6.1 2.9 1\n",
        "a,x,no\na,y,no\nb,x,yes\n",
    ],
)
def test_a_first_row_of_data_is_kept(read, content):
    for frame in (read(content), read(content, header=False)):
        assert list(frame) == ["V1", "V2", "V3"] and list(frame.index) == [1, 2, 3]
    assert "looks like data" in read(content).attrs["notes"][0]


def test_numbers_may_name_columns_and_doubt_is_refused(read):
    body = "5.1,3.5,1\n4.9,3.0,1\n6.1,2.9,0\n"
    assert list(read("0,1,2\n" + body)) == ["0", "1", "2"]
    assert list(read("400,410,y\n" + body)) == ["400", "410", "y"]
    with pytest.raises(bs.InputError, match=r"Row 1, .* header or a case"):
        read("400,410,420\n" + body)
    with pytest.raises(bs.InputError, match="header or a case"):
        read("5.0,3.1,#DIV/0!\n" + body)
    assert len(read("400,410,420\n" + body, header=True)) == 3


def test_only_row_names_are_taken_for_them(read):
    assert list(read('"mpg" "am"\n"Fiat 128" 32.4 "yes"\n"Valiant" 18.1 "no"\n')) == ["mpg", "am"]
    assert list(read("Report,today\nx,y,z\na,b,c\nd,e,f\n")) == ["x", "y", "z"]
    with pytest.raises(bs.InputError, match=r"Row 2, .* has 3 cells"):
        read("price,y\n12,50,a\n7,25,b\n31,00,a\n")


def test_a_quoted_marker_is_a_level_among_words_and_a_gap_among_numbers(read):
    content = 'region,x\n"NA",1\nNA,"NA"\n"EU",-999\n"",2\n'
    expected = {"region": ["NA", None, "EU", None], "x": [1, None, -999, 2]}
    assert plain(read(content)) == plain(bs.read_table(read(content))) == expected
    named = {"region": ["NA", "NA", None, None], "x": [1, None, None, 2]}
    assert plain(read(content, missing=["EU", -999])) == named


@pytest.mark.parametrize(
    "cells", ["PC 17599,113803,373450,A/5 21171,330877", "0,1,3+,2,3+,0", "250.01,V57,414,E909,8"]
)
def test_codes_that_mix_words_and_numbers_are_text(read, cells):
    lines = "".join(f"{cell},a\n" for cell in cells.split(","))
    assert read("code,y\n" + lines)["code"].tolist() == cells.split(",")


def test_a_column_that_is_not_used_is_never_refused(read):
    content = "x,note,note,age,y\n1,a,b,20,p\n2,c,d,oops,q\n3,c,d,1e999,q\n"
    assert list(read(content, columns=["x", "y"])) == ["x", "y"]
    assert list(read(content, ignore=["note", "age"])) == ["x", "y"]


@pytest.mark.parametrize(
    ("content", "name"),
    [
        ('[{"x": 1, "y": "a"}]', "JSON"),
        ("<!DOCTYPE html><p>Not found", "HTML"),
        (b"SQLite format 3\0" + bytes(50), "SQLite"),
        (gzip.compress(b"RDX3\nX\n\0\0"), "R data"),
        (zipped(b"x", "other.csv"), "holds 2 files"),
        (gzip.compress(gzip.compress(CLEAN.encode())), "twice"),
        (bytes(range(1, 128)) * 3, "binary file"),
    ],
    ids=range(7),
)
def test_a_format_that_is_not_read_is_named(read, content, name):
    with pytest.raises(bs.InputError, match=name):
        read(content)


WORDS = st.sampled_from(["a", "b, c", 'say "hi"', "two\nlines", "", " d", "7", "NA", "é"])


@given(st.lists(st.tuples(WORDS, WORDS), min_size=1, max_size=6), st.sampled_from(["\n", "\r\n"]))
def test_regular_and_irregular_bodies_are_read_alike(read, rows, ending):
    text = pd.DataFrame([("k", "k"), *rows], columns=["u", "v"]).to_csv(lineterminator=ending)
    options = {"categorical": ["u", "v"], "separator": ",", "header": True}
    pd.testing.assert_frame_equal(read(text, **options), read(text + "  \n", **options))
