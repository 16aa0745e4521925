"""Ridge and Gaussian-process regression."""

import numpy as np

from scmrec._types import Floats


def ridge_regression(inputs: Floats, outputs: Floats, penalty: float) -> Floats:
    """The coefficients, with no intercept. `penalty` is in mean squares of an input."""
    gram = inputs.T @ inputs
    gram += np.eye(len(gram), dtype=gram.dtype) * (penalty * gram.diagonal().mean() or 1)
    return np.linalg.solve(gram, inputs.T @ outputs)


def gaussian_process(kernel: Floats, values: Floats, noise: Floats) -> Floats:
    """The posterior mean `K (K + diag(noise))^-1 values` at the points where `values` were seen."""
    return np.asarray(kernel @ np.linalg.solve(kernel + np.diag(noise), values))
