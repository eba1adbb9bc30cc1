from .checks import CHECKS as CHECKS
from .checks import CheckResult as CheckResult
from .checks import Conformance as Conformance
from .conformance import check_backend as check_backend
from .contract import BackendContract as BackendContract
from .reference import ReferenceBackend as ReferenceBackend
from .scaffold import new_plugin as new_plugin
