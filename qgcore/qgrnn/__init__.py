"""QGRNN: learns an Ising graph from how it evolves states. Each public name loads on first use.

Throughout, H = Σ J_ij Z_i Z_j + Σ h_i Z_i + Σ g_i X_i, with ``couplings`` J, ``fields`` h and
``transverse`` fields g, which are 1 unless stated.

``snapshots`` and ``counts`` learn from the two kinds of data, and ``features`` and ``hiding`` apply
that. They share ``hamiltonians`` and ``fitting``.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
