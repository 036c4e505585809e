"""Times one fit of GPBoost or LightGBM on one thread, without reading the data, and prints the result as JSON.

additive_peers.py crossed DATA | vecchia TRAIN TEST | flights TRAIN TEST
"""

import json
import sys
import time

import numpy as np
import pandas as pd


def crossed(rows):
    import gpboost

    began = time.perf_counter()
    model = gpboost.GPModel(group_data=rows[["a", "b"]], likelihood="bernoulli_logit", num_parallel_threads=1)
    model.fit(y=rows["y"], X=np.c_[np.ones(len(rows)), rows["x"]])
    return {"seconds": time.perf_counter() - began}


def vecchia(train, test):
    import gpboost

    began = time.perf_counter()
    places = train[["x", "y"]].to_numpy(float)
    model = gpboost.GPModel(gp_coords=places, cov_function="matern", gp_approx="vecchia", num_parallel_threads=1)
    model.fit(y=train["z"], X=np.ones((len(train), 1)))
    seconds = time.perf_counter() - began
    mean = model.predict(gp_coords_pred=test[["x", "y"]].to_numpy(float), X_pred=np.ones((len(test), 1)))["mu"]
    return {"seconds": seconds, "rmse": float(np.sqrt(np.mean((mean - test["z"]) ** 2)))}


def flights(train, test):
    import lightgbm

    def features(rows):
        date = pd.to_datetime(rows[["month", "day"]].assign(year=2013)).dt.day_of_year
        rows = rows.assign(date=date, hour=rows["sched_dep"] // 60).drop(columns=["late", "arr_delay"])
        return rows.astype({name: pd.CategoricalDtype(sorted(train[name].unique())) for name in ("carrier", "origin")})

    x, y, cut = features(train), train["late"], len(train) - 20_000
    settings = {"objective": "binary", "num_leaves": 255, "learning_rate": 0.05, "max_bin": 511}
    settings |= {"feature_fraction": 0.8, "num_threads": 1, "verbose": -1}
    began = time.perf_counter()
    fitting = lightgbm.Dataset(x[:cut], y[:cut])
    held_out = [lightgbm.Dataset(x[cut:], y[cut:], reference=fitting)]
    model = lightgbm.train(settings, fitting, 5000, held_out, callbacks=[lightgbm.early_stopping(50, verbose=False)])
    seconds = time.perf_counter() - began
    p = model.predict(features(test))
    return {"seconds": seconds, "risk_bayes": float(-np.log(np.where(test["late"] == 1, p, 1 - p)).mean())}


if __name__ == "__main__":
    task = {"crossed": crossed, "vecchia": vecchia, "flights": flights}[sys.argv[1]]
    print(json.dumps(task(*map(pd.read_csv, sys.argv[2:]))))
