"""The mode of scikit-learn's multinomial regression on one thread. The arguments are a CSV file and its target."""

import json
import sys
import time

import pandas as pd
from sklearn.linear_model import LogisticRegression
from threadpoolctl import threadpool_limits

threadpool_limits(1)
rows = pd.read_csv(sys.argv[1])
y = rows.pop(sys.argv[2])
x = ((rows - rows.mean()) / rows.std()).to_numpy()
for solver in ("lbfgs", "newton-cholesky"):
    began = time.perf_counter()
    LogisticRegression(solver=solver, max_iter=1000).fit(x, y)
    print(json.dumps({"method": solver, "wall_s": time.perf_counter() - began}))
