import importlib
import sys

import pytest

MODULE = """
from bayessim.numerics.jit import kernel

@kernel
def double(x):
    return 2 * x
"""


@pytest.mark.parametrize("pattern", ["*.nbi", "*.nbc"])
@pytest.mark.parametrize("damage", [b"", b"not a pickle"])
def test_a_damaged_cache_is_rebuilt(tmp_path, monkeypatch, pattern, damage):
    (tmp_path / "doubling.py").write_text(MODULE)
    monkeypatch.syspath_prepend(tmp_path)
    module = importlib.import_module("doubling")
    monkeypatch.setitem(sys.modules, "doubling", sys.modules.pop("doubling"))
    assert module.double(2) == 4
    (file,) = tmp_path.rglob(pattern)
    file.write_bytes(damage)

    assert importlib.reload(module).double(3) == 6
    mended = importlib.reload(module).double
    assert mended(4) == 8
    assert sum(mended.stats.cache_hits.values()) == 1
