"""Embeddings in two dimensions, for drawing."""

import numpy as np

from dgl_hvgae.graph.arrays import Floats

PERPLEXITY = 30


def t_sne(codes: Floats) -> Floats:
    from sklearn.manifold import TSNE

    if min(codes.shape) < 2 or not np.ptp(codes, axis=0).any():  # t-SNE starts from two principal components
        return np.column_stack([codes[:, 0], np.zeros(len(codes))])
    return TSNE(perplexity=min(PERPLEXITY, len(codes) / 3), max_iter=500, random_state=0).fit_transform(codes)
