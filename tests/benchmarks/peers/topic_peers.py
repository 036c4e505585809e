"""Fits one peer to a corpus on one thread, saves its topics, and prints its seconds without the reading."""

import json
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import tomotopy
from scipy import sparse
from sklearn.decomposition import LatentDirichletAllocation
from sklearn.feature_extraction.text import CountVectorizer
from threadpoolctl import threadpool_limits


def by_tomotopy(model, counts, is_done):
    for first, end in zip(counts.indptr, counts.indptr[1:], strict=False):
        if end > first:
            model.add_doc([str(word) for word in np.repeat(counts.indices[first:end], counts.data[first:end])])
    began = time.perf_counter()
    while not is_done(model.global_step, time.perf_counter() - began):
        model.train(5, workers=1)
    topics = np.zeros((model.k, counts.shape[1]))
    topics[:, list(map(int, model.used_vocabs))] = [model.get_topic_word_dist(k) for k in range(model.k)]
    return began, topics


def fit(name, source, size, limit, out, seed):
    """`limit` is the iterations, but for tomotopy's CTM the seconds."""
    counts, size, limit, seed = sparse.load_npz(source), int(size), float(limit), int(seed)
    if name == "scikit-learn":
        began = time.perf_counter()
        topics = LatentDirichletAllocation(size, max_iter=int(limit), random_state=seed).fit(counts).components_
    elif name == "tomotopy-lda":
        began, topics = by_tomotopy(tomotopy.LDAModel(k=size, seed=seed + 1), counts, lambda steps, _: steps >= limit)
    else:
        began, topics = by_tomotopy(
            tomotopy.CTModel(k=size, seed=seed + 1), counts, lambda _, seconds: seconds >= limit
        )
    seconds = time.perf_counter() - began
    np.savetxt(Path(out), topics)
    return seconds


def tokenise(source):
    texts = pd.read_csv(source).text
    began = time.perf_counter()
    CountVectorizer(stop_words="english", min_df=5).fit_transform(texts)
    return time.perf_counter() - began


with threadpool_limits(1):
    print(json.dumps({"seconds": tokenise(sys.argv[2]) if sys.argv[1] == "tokenise" else fit(*sys.argv[1:])}))
