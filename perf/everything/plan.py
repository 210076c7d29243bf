"""What is timed, and beside what. Cheap to import, so that the driver's memory does not count as a command's."""

from dgl_hvgae.config import DEFAULT_MODEL

SHAPES = ("plain", "attributes", "relations", "hubs")
TOP_K = 20
EPOCHS, RECIPE_EPOCHS = 50, 300
# The models that train for EPOCHS with the sampled loss, each with its layers in PyG. The others keep their defaults.
ON_WHOLE_GRAPH = {
    **dict.fromkeys(("gae", "gae-featureless"), "PyG GAE"),
    **dict.fromkeys(("gvae", "gvae-featureless"), "PyG VGAE"),
    "h-gvae": "PyG hetero VGAE",
    **dict.fromkeys(("hetsann", "hetsann-bam"), "PyG hetero GAT"),
    "han": "PyG HAN",
}
FIT_PEERS = {
    **ON_WHOLE_GRAPH,
    DEFAULT_MODEL: "PyG recipe",
    **dict.fromkeys(("node2vec", "deepwalk"), "gensim"),
    "spectral": "scikit-learn",
}
CALL_PEERS = {"evaluate, ranking": "PyKEEN", "predict": "implicit"}
READING, IMPORTING = "pandas", "import dgl"


def call_peer(call: str, model: str | None) -> str:
    """Work that has no peer stands beside the time that pandas needs to read the edges."""
    return FIT_PEERS[model] if model and call == "fit" else CALL_PEERS.get(call, READING)
