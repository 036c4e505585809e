"""Times GPyTorch's predictive means and variances on one thread, without reading or writing: TRAIN FEATURES M."""

import json
import sys
import time

import pandas as pd
import torch
from gp_gpytorch import SparseGP


@torch.no_grad()
def seconds(x: torch.Tensor, inducing: int, training_mode: bool) -> float:
    model = SparseGP(x[:inducing], natural=False).to(x.dtype).train(training_mode)
    model(x[:2048])
    began = time.perf_counter()
    for batch in x.split(2048):
        latent = model(batch)
        latent.mean, latent.variance  # noqa: B018
    return time.perf_counter() - began


torch.set_num_threads(1)
table = pd.read_csv(sys.argv[1])[sys.argv[2].split(",")]
inputs = torch.tensor(((table - table.mean()) / table.std()).to_numpy()).contiguous()
for name in ("float64", "float32"):
    best = min(seconds(inputs.to(getattr(torch, name)), int(sys.argv[3]), mode) for mode in (False, True))
    print(json.dumps({"dtype": name, "wall_s": best}))
