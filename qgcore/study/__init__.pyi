from .performance import Performance as Performance
from .results import Study as Study
from .results import load_study as load_study
from .running import run_study as run_study
from .verdict import Contrast as Contrast
from .verdict import Verdict as Verdict
