"""Times glum's mode of a logistic GLM under N(0, 1) priors, on one thread: TRAIN TARGET NUMERIC CATEGORICAL."""

import json
import sys
import time

import pandas as pd
from glum import GeneralizedLinearRegressor
from threadpoolctl import threadpool_limits

table = pd.read_csv(sys.argv[1])
numeric = table[sys.argv[3].split(",")]
x = ((numeric - numeric.mean()) / numeric.std()).join(table[sys.argv[4].split(",")].astype("category"))
model = GeneralizedLinearRegressor(family="binomial", alpha=1 / len(x), l1_ratio=0, drop_first=True, gradient_tol=1e-6)
times = []
with threadpool_limits(1):
    for _ in range(3):
        began = time.perf_counter()
        model.fit(x, table[sys.argv[2]])
        times.append(time.perf_counter() - began)
print(json.dumps({"wall_s": min(times), "iterations": int(model.n_iter_)}))
