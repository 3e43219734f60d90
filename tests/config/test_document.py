import json

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import bayessim as bs
from bayessim.config.document import read
from tests.studies import NORMALS, written

VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text("abc $1"),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text("abc1"), inner, max_size=3),
)


def test_numbers_are_numbers_and_names_stay_as_typed(tmp_path):
    text = "{a: 1e-3, n: 1e6, yes: no, true: 2020-01-01, 01: 010, 1.50: off, null: ~}"
    assert read(written(tmp_path, text)) == {
        "a": 0.001,
        "n": 1_000_000,
        "yes": "no",
        "true": "2020-01-01",
        "01": 10,
        "1.50": "off",
        "null": None,
    }


def test_anchors_merge_and_own_keys_win(tmp_path):
    text = "a: &n {mu: 0, sigma: 1}\nb: {mu: 2, <<: *n}"
    assert read(written(tmp_path, text))["b"] == {"mu": 2, "sigma": 1}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("name", ["c.yaml", "c.json"])
def test_files_as_windows_saves_them(tmp_path, name, encoding):
    (tmp_path / name).write_bytes('{\r\n "건강": 1\r\n}\r\n'.encode(encoding))
    assert read(tmp_path / name) == {"건강": 1}


ALIASES = "a0: &a0 [1, 1]\n" + "".join(f"a{i + 1}: &a{i + 1} [*a{i}, *a{i}]\n" for i in range(30))


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("c.yaml", b"a: 1\na: 2", "Line 2 has a duplicate key 'a'"),
        ("c.json", b'{"a": 1, "a": 2}', "'a' appears twice"),
        ("c.yaml", b"a:\n\tb: 1", "line 2, column 1"),
        ("c.json", b'{"a": 1,}', "line 1"),
        ("c.yaml", "a: 건강".encode("cp949"), "not UTF-8"),
        ("c.yaml", b"a: !!python/object/apply:os.getcwd []", "takes no tags"),
        ("c.yaml", ALIASES.encode(), "aliases expanded"),
        ("c.yaml", rb'"a\0": 1', "not a character"),
        ("c.json", rb'{"a": ["\ud800"]}', "not a character"),
        ("c.yaml", b"a: &a [*a]", "nesting"),
        ("c.yaml", b"[" * 100 + b"]" * 100, "nesting"),
        ("c.json", b"[" * 100_000, "nesting"),
        ("c.yaml", b"a: " + b"9" * 400, "digits"),
        ("c.yaml", b"#" * 2**24, "config bytes"),
    ],
    ids=range(14),
)
def test_refusals_name_the_cause(tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(bs.InputError, match=cause):
        read(tmp_path / name)


@given(value=VALUES, name=st.sampled_from(["c.yaml", "c.json"]))
def test_json_reads_back_under_either_name(tmp_path, value, name):
    text = json.dumps(value).replace("Infinity", "1e999")
    assert read(written(tmp_path, text, name)) == value


@settings(max_examples=200)
@given(
    at=st.integers(0, len(NORMALS)),
    cut=st.integers(0, 12),
    typed=st.text("{}[],:&*!|>'\"%@`#-?<$ \t\n0.e_x\0é", max_size=5),
)
@example(at=0, cut=0, typed="%YAML 1.3\n---\n")
@example(at=NORMALS.index("0.3"), cut=3, typed="!!int []")
@example(at=NORMALS.index("0.3"), cut=3, typed="!!float ''")
@example(at=NORMALS.index("0.3"), cut=3, typed="0x_")
def test_any_typing_error_gives_a_study_or_an_input_error(tmp_path, at, cut, typed):
    path = written(tmp_path, NORMALS[:at] + typed + NORMALS[at + cut :])
    try:
        priors = bs.load_study(path).cells[0].problem.population.priors
    except bs.InputError as error:
        assert str(error).startswith(str(path))
    else:
        assert priors.sum() == pytest.approx(1)
