from .fidelity import fidelity_loss as fidelity_loss
from .fit import HamiltonianFit as HamiltonianFit
from .ising import IsingGraph as IsingGraph
from .learning import learn_hamiltonian as learn_hamiltonian
from .snapshots import Snapshots as Snapshots
from .snapshots import take_snapshots as take_snapshots
from .trotter import Trotter as Trotter
