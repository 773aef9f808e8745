"""Reconstruction, and the command line and server in front of it. See docs/architecture.md."""

import os

# Idle OpenMP and BLAS threads spin by default, on the very cores that our kernels need next.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
