"""scikit-learn's exact GP on a CSV file whose target is y, with the kernel and the standardisation of lgm's default.

The arguments are the file and the number of restarts. With none, the fit is scikit-learn's own, and is timed.
"""

import json
import sys
import time
import warnings

import numpy as np
import pandas as pd
from scipy.linalg import lapack
from scipy.spatial.distance import cdist
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import ConstantKernel, Matern, WhiteKernel
from threadpoolctl import threadpool_limits

STRIP = 32


class QuickGradient(GaussianProcessRegressor):
    """The same starts, bounds and optimiser. The gradient takes matrix products in place of an n x n x d array, and
    the matrices are built in strips of their upper triangle, which fit in the cache."""

    def log_marginal_likelihood(self, theta, eval_gradient=False, clone_kernel=True):
        variance, noise = np.exp(theta[[0, -1]])
        x, y = self.X_train_ / np.exp(theta[1:-1]), self.y_train_
        k, strips = np.zeros((len(y), len(y))), []
        for first in range(0, len(y), STRIP):
            r = np.sqrt(5) * cdist(x[first : first + STRIP], x[first:])
            decay = variance * np.exp(-np.minimum(r, 100))
            strips.append((first, (1 + r + r * r / 3) * decay, 5 / 3 * (1 + r) * decay))
            k[first : first + STRIP, first:] = strips[-1][1]
        k.flat[:: len(y) + 1] += noise + self.alpha
        root, failed = lapack.dpotrf(k.T, lower=True, overwrite_a=True)
        if failed:
            return -np.inf, np.zeros_like(theta)
        a = lapack.dpotrs(root, y, lower=True)[0]
        value = -a @ y / 2 - np.log(np.diag(root)).sum() - len(y) * np.log(2 * np.pi) / 2
        inverse = lapack.dpotri(root, lower=True, overwrite_c=True)[0].T
        on_diagonal = (a * a - np.diag(inverse)).sum() / 2
        gradient = np.r_[variance * on_diagonal, np.zeros(x.shape[1]), noise * on_diagonal]
        for first, covariance, slope in strips:
            own, others = x[first : first + STRIP], x[first:]
            w = np.outer(a[first : first + STRIP], a[first:]) - inverse[first : first + STRIP, first:]
            w[:, :STRIP] = np.triu(w[:, :STRIP], 1)
            s = w * slope
            gradient[0] += np.vdot(w, covariance)
            gradient[1:-1] += s.sum(1) @ own**2 + s.sum(0) @ others**2 - 2 * (own * (s @ others)).sum(0)
        return value, gradient


warnings.simplefilter("ignore")
threadpool_limits(1)
rows = pd.read_csv(sys.argv[1])
restarts = int(sys.argv[2])
y = rows.pop("y").to_numpy()
x = ((rows - rows.mean()) / rows.std(ddof=0)).to_numpy()
kernel = ConstantKernel() * Matern(np.full(x.shape[1], np.sqrt(x.shape[1])), nu=2.5) + WhiteKernel(0.5)
regressor = QuickGradient if restarts else GaussianProcessRegressor
began = time.perf_counter()
fit = regressor(kernel, normalize_y=True, n_restarts_optimizer=restarts, random_state=0).fit(x, y)
seconds = time.perf_counter() - began
evidence = GaussianProcessRegressor.log_marginal_likelihood(fit, fit.kernel_.theta) - len(y) * np.log(y.std())
print(json.dumps({"evidence": evidence, "wall_s": seconds}))
