"""`hvgae`, as one process of a job that leaves its id and its final weights in its folder."""

import os
from pathlib import Path

from dgl_hvgae.api import training
from dgl_hvgae.storage.codec import encode_arrays
from dgl_hvgae.training import loop
from hvgae_cli.main import main


def train_and_keep_weights(*job, train=training._train):
    trained = train(*job)
    Path("weights").write_bytes(encode_arrays(trained.model.state().arrays))
    return trained


if __name__ == "__main__":
    Path("pid").write_text(str(os.getpid()))
    loop.WORK_PER_SAVE, training._train = 0, train_and_keep_weights
    main()
