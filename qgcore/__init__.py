"""Quantum machine learning on graphs: write a model once, run it on any backend.

The public names are listed in ``__init__.pyi``. Each loads on first use, so that importing the
package costs neither torch's two seconds nor any SDK's.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
