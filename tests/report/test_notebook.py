import json
import pickle
import sys
from pathlib import Path

import arviz as az
import matplotlib
import pytest
import xarray as xr
from IPython.core.interactiveshell import InteractiveShell
from IPython.utils.capture import capture_output
from rich import console
from traitlets.config import Config

import bayessim as bs
from bayessim.core import progress
from tests.studies import QUICK, normals

ROOT = Path(__file__).parents[2]


@pytest.fixture
def shell(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])  # IPython replaces it
    matplotlib.use("agg")
    yield InteractiveShell.instance(config=Config({"HistoryManager": {"enabled": False}}))
    InteractiveShell.clear_instance()


def test_the_tutorial_runs_and_shows_its_results_as_tables(shell):
    notebook = json.loads((ROOT / "docs/tutorial.ipynb").read_text("utf-8"))
    sources = ["".join(cell["source"]) for cell in notebook["cells"] if cell["cell_type"] == "code"]
    pages = []
    for source in sources:
        ran = shell.run_cell(source)
        ran.raise_error()
        if not source.endswith(";"):
            pages.append(shell.display_formatter.format(ran.result)[0]["text/html"])
    assert all("<table" in page for page in pages)
    (results,) = (page for page in pages if "The best possible error rate is 16.16%" in page)
    assert "lda wins" in results and "500 training cases, qda wins" in results


def test_results_are_still_a_data_tree():
    tree = bs.load_results(ROOT / "tests/stored/results_format_1.nc")
    assert isinstance(tree, xr.DataTree) and "best possible error" in tree._repr_html_()
    assert "ecm[3]" in az.summary(tree).index
    assert pickle.loads(pickle.dumps(tree)).identical(tree)
    for part in (tree["oracle"], tree.sel(shift=3), tree.drop_nodes("problem")):
        assert "xarray" in part._repr_html_() and "best possible" not in part._repr_html_()


def test_a_long_run_shows_a_bar_that_leaves_at_the_end(shell, monkeypatch):
    monkeypatch.setattr(console, "_is_jupyter", lambda: True)
    monkeypatch.setattr(progress, "_QUIET_SECONDS", 0)
    monkeypatch.setattr(progress, "_SECONDS_BETWEEN_UPDATES", 0)
    with capture_output() as captured:
        bs.run(bs.Study(normals(), simulation=QUICK, name="<b>"))
    *bars, last = (output.data["text/html"] for output in captured.outputs)
    assert bars[-1] == '<progress value="1.000"></progress> &lt;b&gt;: 100%'
    assert len(bars) > 1 and last == ""
