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


class QuickGradient(GaussianProcessRegressor):
    """The same starts, bounds and optimiser. The gradient takes matrix products in place of an n x n x d array."""

    def log_marginal_likelihood(self, theta, eval_gradient=False, clone_kernel=True):
        variance, noise = np.exp(theta[[0, -1]])
        x, y = self.X_train_ / np.exp(theta[1:-1]), self.y_train_
        r = np.sqrt(5) * cdist(x, x)
        decay = variance * np.exp(-np.minimum(r, 100))
        k = (1 + r + r * r / 3) * decay
        root, failed = lapack.dpotrf(k + (noise + self.alpha) * np.eye(len(y)), lower=True)
        if failed:
            return -np.inf, np.zeros_like(theta)
        a = lapack.dpotrs(root, y, lower=True)[0]
        value = -a @ y / 2 - np.log(np.diag(root)).sum() - len(y) * np.log(2 * np.pi) / 2
        inverse = lapack.dpotri(root, lower=True)[0]
        w = (np.outer(a, a) - inverse - np.tril(inverse, -1).T) / 2
        s = w * 5 / 3 * (1 + r) * decay
        np.fill_diagonal(s, 0)
        lengthscales = 2 * (s.sum(0) @ x**2 - (x * (s @ x)).sum(0))
        return value, np.r_[(w * k).sum(), lengthscales, noise * np.trace(w)]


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
