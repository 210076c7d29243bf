"""`hvgae`, as one process of a job that leaves its id and its final weights in its folder."""

import os
import sys
from pathlib import Path

import torch

from dgl_hvgae.api import training
from dgl_hvgae.storage.codec import encode_arrays
from dgl_hvgae.training import loop
from hvgae_cli.main import main


def train_and_keep_weights(*job, train=training._train):
    trained = train(*job)
    Path("weights").write_bytes(encode_arrays(trained.model.state().arrays))
    return trained


def run():
    Path("pid").write_text(str(os.getpid()))
    loop.WORK_PER_SAVE, training._train = 0, train_and_keep_weights
    main()


def run_as_rank(folder, rank, port, arguments):
    """Set this process up as torchrun would."""
    os.chdir(folder)
    os.environ.update(
        RANK=str(rank), WORLD_SIZE="2", MASTER_ADDR="127.0.0.1", MASTER_PORT=str(port), GLOO_SOCKET_IFNAME="lo"
    )
    torch.set_num_threads(1)
    for descriptor, name in ((1, "out"), (2, "errors")):
        os.dup2(os.open(name, os.O_WRONLY | os.O_CREAT | os.O_TRUNC), descriptor)
    sys.argv[1:] = arguments
    run()


if __name__ == "__main__":
    run()
