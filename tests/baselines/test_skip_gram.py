import numpy as np
from scipy.special import expit

from dgl_hvgae.kernels import skip_gram


def test_the_kernel_is_plain_gradient_descent():
    rng = np.random.default_rng(0)
    vectors, outputs = 0.3 * rng.normal(size=(2, 12, 21)).astype(np.float32)  # a whole vector of lanes, and a rest
    answers = np.array([rng.permutation(12)[: skip_gram.ANSWERS] for _ in range(7)])
    answers[2, 3] = answers[2, 0]  # a negative that is the answer is passed over
    starts, reach, rates = np.array([0, 4, 7]), rng.integers(1, 4, 7), np.array([0.1, 0.05])
    ours = vectors.copy(), outputs.copy()
    skip_gram._descend(*ours, answers, starts, reach, rates, skip_gram.SIGMOID.astype(np.float32))
    for first, end, rate in zip(starts, starts[1:], rates, strict=False):
        for step in range(first, end):
            rows = list(dict.fromkeys(answers[step]))
            for other in (at for at in range(first, end) if 0 < abs(at - step) <= reach[step]):
                vector = vectors[answers[other, 0]].copy()
                slopes = rate * ((np.arange(len(rows)) == 0) - expit(outputs[rows] @ vector))
                vectors[answers[other, 0]] += slopes @ outputs[rows]
                outputs[rows] += np.outer(slopes, vector)
    np.testing.assert_allclose(ours, (vectors, outputs), atol=2e-3)
