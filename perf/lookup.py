"""CPU time of the lookup page's search, on generated nodes with names.

python -m perf.lookup [NODES]
"""

import sys
import time

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.graph.nodes import Nodes, numbered_ids
from dgl_hvgae.server.search import NodeSearch


def main(count: int = 2_000_000) -> None:
    rng = np.random.default_rng(0)
    letters = list("abcdefghijklmnopqrstuvwxyz" * 6 + "é'")
    words = pa.array(["".join(rng.choice(letters, rng.integers(3, 10))).title() for _ in range(20_000)])
    names = pc.binary_join_element_wise(*(words.take(rng.integers(len(words), size=count)) for _ in range(3)), " ")
    started = time.process_time()
    search = NodeSearch(Dataset({"item": Nodes(numbered_ids(count), names)}, {}))
    print(f"{count:,} nodes are folded in {time.process_time() - started:.1f} s")
    for query in ("1", "item 12345", names[7].as_py(), words[3].as_py(), "e", "ab", "no such name"):
        started = time.process_time()
        found = search.find(query, 20)
        print(f"{1000 * (time.process_time() - started):6.0f} ms  {len(found):2} matches  {query}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
