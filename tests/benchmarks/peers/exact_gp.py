"""scikit-learn's exact GP on a CSV file whose target is y, with the kernel and the standardisation of lgm's default."""

import json
import sys
import time
import warnings

import numpy as np
import pandas as pd
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import ConstantKernel, Matern, WhiteKernel
from threadpoolctl import threadpool_limits

warnings.simplefilter("ignore")
threadpool_limits(1)
rows = pd.read_csv(sys.argv[1])
y = rows.pop("y").to_numpy()
x = ((rows - rows.mean()) / rows.std(ddof=0)).to_numpy()
kernel = ConstantKernel() * Matern(np.full(x.shape[1], np.sqrt(x.shape[1])), nu=2.5) + WhiteKernel(0.5)
for restarts in (0, 10):
    began = time.perf_counter()
    fit = GaussianProcessRegressor(kernel, normalize_y=True, n_restarts_optimizer=restarts, random_state=0).fit(x, y)
    evidence = fit.log_marginal_likelihood_value_ - len(y) * np.log(y.std())
    print(json.dumps({"evidence": evidence, "wall_s": time.perf_counter() - began}))
