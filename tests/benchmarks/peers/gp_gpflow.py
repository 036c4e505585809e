"""GPflow's SVGP and SGPR on one thread, with the model and the clocks of gp_gpytorch.py. Compiling is not timed."""

import argparse
import json
import math
import time
from collections.abc import Callable
from typing import Any

import gpflow
import numpy as np
import pandas as pd
import tensorflow as tf
from sklearn.cluster import KMeans
from threadpoolctl import threadpool_limits

parser = argparse.ArgumentParser(description=__doc__)
for option in ("train", "test", "target", "features"):
    parser.add_argument(f"--{option}")
for option, default in {"inducing": 256, "batch": 1024, "lr": 0.03, "natural-lr": 0.1, "budget": 0.0}.items():
    parser.add_argument(f"--{option}", type=type(default), default=default)
parser.add_argument("--likelihood", default="gaussian", choices=["gaussian", "probit", "softmax"])
parser.add_argument("--dtype", default="float32")
parser.add_argument("--xla", action="store_true")
args = parser.parse_args()

threadpool_limits(1)
tf.config.threading.set_intra_op_parallelism_threads(1)
tf.config.threading.set_inter_op_parallelism_threads(1)
gpflow.config.set_default_float(getattr(np, args.dtype))
gpflow.config.set_default_jitter(1e-4 if args.dtype == "float32" else 1e-6)
compiled = tf.function(jit_compile=args.xla)

train, test = pd.read_csv(args.train), pd.read_csv(args.test)
names = args.features.split(",") if args.features else [name for name in train if name != args.target]
is_gaussian = args.likelihood == "gaussian"
classes = sorted(set(train[args.target])) if args.likelihood == "softmax" else []
for table in (train, test) if classes else ():
    table[args.target] = table[args.target].map(classes.index)
centre, scale = (train[args.target].mean(), train[args.target].std()) if is_gaussian else (0, 1)
(x, y), (x_test, y_test) = (
    (
        ((table[names] - train[names].mean()) / train[names].std()).to_numpy(args.dtype),
        ((table[[args.target]] - centre) / scale).to_numpy("int32" if classes else args.dtype),
    )
    for table in (train, test)
)
random = np.random.default_rng(0)


def emit(**fields: object) -> None:
    print(json.dumps(fields), flush=True)


def parts() -> dict[str, Any]:
    sample = x[random.permutation(len(x))[:20_000]]
    centres = KMeans(args.inducing, init="random", n_init=1, max_iter=20, random_state=0).fit(sample)
    kernel = gpflow.kernels.Matern52(lengthscales=np.full(len(names), math.sqrt(len(names)), args.dtype))
    mean = gpflow.mean_functions.Constant()
    return {"kernel": kernel, "inducing_variable": centres.cluster_centers_, "mean_function": mean}


def svgp() -> Any:
    if classes:
        softmax = gpflow.likelihoods.Softmax(len(classes))
        return gpflow.models.SVGP(likelihood=softmax, num_latent_gps=len(classes), num_data=len(x), **parts())
    likelihood = gpflow.likelihoods.Gaussian(0.7) if is_gaussian else gpflow.likelihoods.Bernoulli()
    return gpflow.models.SVGP(likelihood=likelihood, num_data=len(x), **parts())


def gradients(model: Any, *batch: Any) -> Any:
    with tf.GradientTape() as tape:
        loss = model.training_loss(*batch)
    return tape.gradient(loss, model.trainable_variables)


def time_batches(name: str, work: Callable[..., Any], size: int) -> None:
    """Over whole batches, scaled to all the rows."""
    batches = [(tf.constant(x[i : i + size]), tf.constant(y[i : i + size])) for i in range(0, len(x) - size + 1, size)]
    work(*batches[0])
    began = time.perf_counter()
    for batch in batches:
        work(*batch)[0].numpy()
    emit(method=name, wall_s=(time.perf_counter() - began) * len(x) / (size * len(batches)))


def time_passes() -> None:
    model, exact = svgp(), gpflow.models.SGPR((x, y), **parts())
    time_batches("svgp", compiled(lambda x, y: gradients(model, (x, y))), args.batch)
    time_batches("sgpr", compiled(lambda x, y: gradients(exact)), len(x))
    posterior = model.posterior()
    time_batches("predict", compiled(lambda x, y: posterior.predict_f(x)), args.batch)


def train_svgp() -> None:
    began = time.perf_counter()
    model = svgp()
    seconds = time.perf_counter() - began
    gpflow.set_trainable([model.q_mu, model.q_sqrt], False)
    decay = tf.Variable(0, dtype=args.dtype)
    adam = gpflow.keras.tf_keras.optimizers.legacy.Adam(lambda: args.lr * tf.cast(decay, "float32"))
    natural = gpflow.optimizers.NaturalGradient(1.0)

    @compiled
    def step(batch: Any) -> None:
        q = [model.q_mu.unconstrained_variable, model.q_sqrt.unconstrained_variable]
        with tf.GradientTape() as tape:
            tape.watch(q)
            loss = model.training_loss(batch)
        of_q, others = tape.gradient(loss, (q, model.trainable_variables))
        natural.gamma = args.natural_lr * decay
        natural._natgrad_apply_gradients(*of_q, model.q_mu, model.q_sqrt)  # So that one gradient serves both.
        adam.apply_gradients(zip(others, model.trainable_variables, strict=True))

    step((x[: args.batch], y[: args.batch]))
    report_at = [args.budget / 2**k for k in range(6)]
    while report_at:
        for rows in random.permutation(len(x))[: len(x) // args.batch * args.batch].reshape(-1, args.batch):
            began = time.perf_counter()
            decay.assign((1 + math.cos(math.pi * min(seconds / args.budget, 1))) / 2)
            step((x[rows], y[rows]))
            seconds += time.perf_counter() - began
            if report_at and seconds >= report_at[-1]:
                log_density = float(np.mean(model.predict_log_density((x_test, y_test))))
                emit(wall_s=seconds, nlpd=math.log(scale) - log_density)
                report_at.pop()
            if not report_at:
                return


train_svgp() if args.budget else time_passes()
