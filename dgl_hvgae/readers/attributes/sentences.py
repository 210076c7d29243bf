"""Free text through a sentence-transformers model, which is an optional extra."""

from pathlib import Path

import numpy as np

from dgl_hvgae.errors import InputError, InstallError
from dgl_hvgae.graph.arrays import Floats
from dgl_hvgae.readers import values
from dgl_hvgae.readers.attributes.column import AttributeColumn, State
from dgl_hvgae.readers.table import as_mask, distinct

DEFAULT_MODEL = "sentence-transformers/all-MiniLM-L6-v2"


def encode_sentences(column: AttributeColumn, state: State | None) -> tuple[Floats, State]:
    try:
        from sentence_transformers import SentenceTransformer
    except ImportError as error:
        raise InstallError(
            f"The attribute {column.name!r} needs a library: pip install sentence-transformers. "
            f"The kind `text` needs nothing more."
        ) from error
    name = column.options.get("model", DEFAULT_MODEL)
    # A run keeps its model, but the model's folder may have moved together with the description.
    if state and not (Path(name).is_dir() and Path(name).name == Path(state["model"]).name):
        name = state["model"]
    try:
        model = SentenceTransformer(name, trust_remote_code=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"{column.table.label}: the model {name!r} for {column.name!r} does not load "
            f"({str(error).splitlines()[0]}). Give its name on the Hugging Face hub, or its folder."
        ) from error
    texts, codes = distinct(values.present_text(column.table, column.name, column.spelling))
    vectors = model.encode(texts.fill_null("").to_pylist(), normalize_embeddings=True, show_progress_bar=False)
    return np.where(as_mask(texts.is_valid())[:, None], vectors, 0)[codes], {"model": name}
