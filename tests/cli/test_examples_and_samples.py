import io
import shutil
import tomllib
from pathlib import Path

import pandas as pd
import pytest
from ruamel.yaml import YAML
from scipy.stats import norm

import bayessim as bs
from bayessim.cli import examples, sample
from tests.studies import NORMALS, written

ROOT = Path(__file__).parents[2]
NAMES = sorted(path.stem for path in ROOT.glob("configs/*.yaml"))


def files_named_in(node):
    if isinstance(node, dict):
        own = [node[key] for key in ("file", "network") if isinstance(node.get(key), str)]
        return own + files_named_in(list(node.values()))
    return (
        [name for each in node for name in files_named_in(each)] if isinstance(node, list) else []
    )


@pytest.fixture(scope="module")
def as_in_a_wheel(tmp_path_factory):
    """Only what the build puts in the package."""
    root = tmp_path_factory.mktemp("site")
    build = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["hatch"]["build"]
    for source, target in build["targets"]["wheel"]["force-include"].items():
        shutil.copytree(ROOT / source, root / target)
    return root / "bayessim/examples"


def test_every_example_comes_with_its_files_and_a_description(command, as_in_a_wheel, monkeypatch):
    monkeypatch.setattr(examples, "_HOME", as_in_a_wheel)
    status, _, listing = command("init", "--example", "nothing")
    assert status == 2
    for name in NAMES:
        assert command("init", "--example", name)[0] == 0
        config = YAML(typ="safe", pure=True).load(Path(f"{name}.yaml"))
        assert all(
            Path(file).name == file and Path(file).is_file() for file in files_named_in(config)
        )
        assert f"{name} {config['description'].strip()}" in " ".join(listing.split())
    assert command("check", "waveform.yaml")[0] == 0


def test_an_example_replaces_nothing_and_is_written_whole_or_not_at_all(command, tmp_path):
    written(tmp_path, "mine", "pima.csv")
    status, _, said = command("init", "--example", "pima")
    assert status == 2 and "pima.csv" in said
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"pima.csv": "mine"}


def test_a_sample_is_written_in_blocks_of_fresh_cases(command, tmp_path, monkeypatch):
    monkeypatch.setattr(sample, "_VALUES_A_BLOCK", 900)
    sizes, whole = [], bs.analysis.benchmark_data
    monkeypatch.setattr(
        bs.analysis, "benchmark_data", lambda p, n, rng: sizes.append(n) or whole(p, n, rng)
    )
    config = written(tmp_path, NORMALS)
    status, shown, _ = command("sample", config, "-n", "1e3")
    assert (status, sizes) == (0, [300, 300, 300, 100])
    cases = pd.read_csv(io.StringIO(shown))
    assert len(cases) == cases["marker"].nunique() == 1000
    odds = 0.7 * norm.pdf(cases["marker"], 3) / (0.3 * norm.pdf(cases["marker"], 1))
    assert cases["P(sick)"].to_numpy() == pytest.approx(odds / (1 + odds))
    command("sample", config, "-n", 1000, "--out", "cases.csv")
    assert (tmp_path / "cases.csv").read_text() == shown


@pytest.mark.parametrize("rows", ["2.5", "-1", "1e30", "nan"])
def test_a_bad_number_of_rows_leaves_no_file(command, tmp_path, rows):
    config = written(tmp_path, NORMALS)
    assert command("sample", config, f"--rows={rows}", "--out", "cases.csv")[0] == 2
    assert list(tmp_path.iterdir()) == [config]
