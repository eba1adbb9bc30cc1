"""Nested cross-validation of embedders, and a verdict on whether any of them helps."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
