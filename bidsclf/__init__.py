"""From raw scans to a cross-validated dementia classifier."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

_ESTIMATOR_MODULES = {"MultiKernelSVC": "bidsclf.learning.multikernel_svc", "SVMRFE": "bidsclf.learning.svm_rfe"}
__all__ = ["SVMRFE", "MultiKernelSVC"]


def __getattr__(name: str) -> Any:
    # Imported on first use: scikit-learn and Numba would cost every command a second.
    if name not in _ESTIMATOR_MODULES:
        raise AttributeError(f"module 'bidsclf' has no attribute {name!r}")
    return getattr(import_module(_ESTIMATOR_MODULES[name]), name)
