"""What `tune` searches for the published baselines."""

from dgl_hvgae.config import LogRange, SearchSpace
from dgl_hvgae.models.autoencoder.settings import ENCODER_SPACE

HAN = ENCODER_SPACE
DEEPWALK: SearchSpace = {"window": [3, 5, 10], "dimensions": [32, 64, 128], "walks": [5, 10, 20]}
NODE2VEC: SearchSpace = {**DEEPWALK, "p": LogRange(0.25, 4.0), "q": LogRange(0.25, 4.0)}
SPECTRAL: SearchSpace = {"dimensions": [8, 16, 32, 64, 128, 256]}
