# The public names. Editors and mypy read this file, and so does the lazy import in __init__.py.

from . import analysis as analysis
from . import plots as plots
from .analytic import boundary as boundary
from .analytic import bounds as bounds
from .classification import classify as classify
from .classifiers import KNN as KNN
from .classifiers import LDA as LDA
from .classifiers import QDA as QDA
from .classifiers import RDA as RDA
from .classifiers import BayesianLDA as BayesianLDA
from .classifiers import BayesianLogistic as BayesianLogistic
from .classifiers import BayesianQDA as BayesianQDA
from .classifiers import FitFailed as FitFailed
from .classifiers import Logistic as Logistic
from .classifiers import OwnDecisions as OwnDecisions
from .classifiers import fit as fit
from .classifiers.naive_bayes import NaiveBayes as NaiveBayes
from .config import load_problem as load_problem
from .config import load_study as load_study
from .core import BayesRule as BayesRule
from .core import Costs as Costs
from .core import Estimate as Estimate
from .core import Population as Population
from .core import Problem as Problem
from .core import Risk as Risk
from .core import Rule as Rule
from .core.errors import Declined as Declined
from .core.errors import InputError as InputError
from .data.reading import read_table as read_table
from .evaluation.risks import bayes_error as bayes_error
from .evaluation.risks import risk as risk
from .fitting import from_data as from_data
from .headroom import estimate_bayes_error as estimate_bayes_error
from .models import from_distributions as from_distributions
from .models import from_model as from_model
from .replication.search import sample_size as sample_size
from .replication.training import Training as Training
from .report.page import Report as Report
from .report.rows import tidy_rows as tidy_rows
from .runner import run as run
from .study.design import Study as Study
from .study.results.netcdf import load_results as load_results
from .study.settings import Simulation as Simulation
from .worked import bayes_theorem as bayes_theorem

__version__: str
