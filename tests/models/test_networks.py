"""Bayesian networks from files, against sums done by hand and against pgmpy's own inference."""

import gzip
from pathlib import Path

import numpy as np
import pytest

import bayessim as bs

readwrite = pytest.importorskip("pgmpy.readwrite")

CHEST_PAIN = Path(__file__).parents[2] / "experiments/data/chest_pain.bif"
# One network in each format, laid out as its own tools do, which is not always as pgmpy would.
FILES = {
    "bif": """network lawn { }
variable Rain { type discrete [ 2 ] { dry, très fort }; }
variable Hose { type discrete [ 2 ] { off, on }; }
variable Lawn { type discrete [ 3 ] { dry, damp, wet }; }
probability ( Rain ) { table 0.7, 0.3; }
probability ( Hose ) { table 0.9, 0.1; }  // independent of the rain
probability ( Lawn | Rain, Hose ) {
  (très fort, off) 0.1, 0.2, 0.7;
  (dry, off) 0.8, 0.2, 0.0;
  (dry, on) 0.0, 0.5, 0.5;
  (très fort, on) 0.0, 0.0, 1.0;
}""",
    "net": """net { }
node Lawn { label = "the node (50%) we see"; states = ("dry" "damp" "wet"); }
node	Rain { states = ("dry" "très fort"); }
discrete node Hose { states = ("off""on"); }
potential (Rain) { data = ( 0.7 0.3 ); }
potential (Hose |) { data = ( 0.9 0.1 ); }
potential (Lawn | Rain Hose) {
  data = ((( 0.8 0.2 0 )   %  Rain=dry Hose=off
           ( 0 0.5 0.5 ))  %  Rain=dry Hose=on
          (( 0.1 0.2 0.7 ) ( 0 0 1 )));
}""",
    "xdsl": """<smile id="lawn"><nodes>
<cpt id="Rain"><state id="dry"/><state id="très fort"/><probabilities>0.7 0.3</probabilities></cpt>
<cpt id="Tap"><state id="open"/><state id="shut"/><probabilities>0.1 0.9</probabilities></cpt>
<deterministic id="Hose"><state id="off"/><state id="on"/><parents>Tap</parents>
  <resultingstates>on off</resultingstates></deterministic>
<cpt id="Lawn"><state id="dry"/><state id="damp"/><state id="wet"/><parents>Rain Hose</parents>
  <probabilities> 0.8 0.2 0  0 0.5 0.5
                  0.1 0.2 0.7  0 0 1 </probabilities></cpt>
</nodes></smile>""",
    "xmlbif": """<BIF VERSION="0.3"><NETWORK><NAME>lawn</NAME>
<VARIABLE><NAME>Rain</NAME><OUTCOME>dry</OUTCOME><OUTCOME>très fort</OUTCOME></VARIABLE>
<VARIABLE><NAME>Hose</NAME><OUTCOME>off</OUTCOME><OUTCOME>on</OUTCOME>
  <PROPERTY>a note</PROPERTY></VARIABLE>
<VARIABLE><NAME>Lawn</NAME><OUTCOME>dry</OUTCOME><OUTCOME>damp</OUTCOME><OUTCOME>wet</OUTCOME>
</VARIABLE>
<DEFINITION><FOR>Rain</FOR><TABLE>0.7 0.3</TABLE></DEFINITION>
<DEFINITION><FOR>Hose</FOR><TABLE>0.9 0.1</TABLE></DEFINITION>
<DEFINITION><FOR>Lawn</FOR><GIVEN>Rain</GIVEN><GIVEN>Hose</GIVEN>
  <TABLE>0.8 0.2 0 0 0.5 0.5 0.1 0.2 0.7 0 0 1</TABLE></DEFINITION>
</NETWORK></BIF>""",
}
JOINT = np.array([[0.72, 0.23, 0.05], [0.09, 0.18, 0.73]]).T * [0.7, 0.3]  # of Lawn and Rain


@pytest.mark.parametrize("suffix", [*FILES, "net.gz"])
def test_each_format_as_windows_saves_it(suffix, tmp_path):
    content = FILES[suffix.removesuffix(".gz")].replace("\n", " \r\n").encode("utf-8-sig")
    path = tmp_path / f"lawn.{suffix.upper()}"
    path.write_bytes(gzip.compress(content) if suffix.endswith("gz") else content)
    population = bs.from_network(path, "Rain")
    assert population.classes == ("dry", "très fort")
    assert population.levels == {"Lawn": ("dry", "damp", "wet")}
    np.testing.assert_allclose(population.posterior({"Lawn": ["wet"]})[0], JOINT[2] / sum(JOINT[2]))
    assert bs.bayes_error(population).value == pytest.approx(JOINT.min(axis=1).sum())


def test_a_config_with_hidden_nodes_against_variable_elimination(tmp_path):
    from pgmpy.inference import VariableElimination

    features = ["Pain", "ECG", "Troponin", "Oximetry"]
    network = readwrite.BIFReader(str(CHEST_PAIN)).get_model()
    joint = VariableElimination(network).query(["Cause", *features], show_progress=False)
    truth = 1 - joint.values.max(axis=joint.variables.index("Cause")).sum()
    config = tmp_path / "clinic.yaml"
    config.write_text(f"network: {{file: {CHEST_PAIN}, label: Cause, features: {features}}}")
    assert bs.bayes_error(bs.load_problem(config).population).value == pytest.approx(truth)


FAULTS = [
    ("net", "0 0.5 0.5", "0 0.5 0.4", "'Lawn' given Rain = dry, Hose = on are"),
    ("bif", "  (dry, on) 0.0, 0.5, 0.5;\n", "", "must sum to 1"),
    ("net", "potential (Hose |) { data = ( 0.9 0.1 ); }", "", "'Hose' has no table"),
    ("net", "Rain Hose", "Rain Hoze", "'Hoze', which it does not declare"),
    ("xdsl", "Rain", "Rein", "Did you mean 'Rein'"),
    ("net", FILES["net"], "a, b\n1, 2", "declares no variables"),
    ("net", "discrete node", "continuous node", "Only discrete"),
    ("xdsl", "deterministic", "noisymax", "'Hose' is a noisymax node"),
    ("xdsl", "</nodes>", "", "cannot be read as XDSL"),
]


@pytest.mark.parametrize(("suffix", "old", "new", "cause"), FAULTS, ids=[f[-1] for f in FAULTS])
def test_a_faulty_file_gets_a_message(suffix, old, new, cause, tmp_path):
    path = tmp_path / f"lawn.{suffix}"
    path.write_text(FILES[suffix].replace(old, new), encoding="utf-8")
    with pytest.raises(bs.InputError, match=cause):
        bs.from_network(path, "Rain")
