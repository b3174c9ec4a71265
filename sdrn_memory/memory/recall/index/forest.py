"""The parts of the index that have been read, laid end to end in tables for the kernel."""

import threading
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sdrn_memory.core.arrays import Ints
from sdrn_memory.core.errors import DamagedError
from sdrn_memory.core.jit import bind
from sdrn_memory.memory.recall.index.kernels import ENTRY, ITEM, NODE, ROW, TREE, search_trees
from sdrn_memory.memory.recall.index.tree import MEMBER, Records, Shape, members_in, unpacked
from sdrn_memory.memory.storage import index_tables
from sdrn_memory.memory.storage.database import Connection

_LEAVES_READ_AT_FIRST, _MOST_LEAVES_READ = 32, 2048


class Forest:
    """Trees of one shape. A header or a leaf is read when a search first needs it.

    Attributes:
        nbytes: The size of what it has read.
        events: How many its trees hold.
    """

    def __init__(self, shape: Shape) -> None:
        self._shape, self._lock = shape, threading.Lock()
        self._tables = _no_tables(shape)
        self._used = dict.fromkeys(self._tables, 0)
        self._trees: dict[int, int] = {}
        self.nbytes = self.events = 0

    def search(
        self, db: Connection, trees: list[tuple[int, int, int]], count: int, *question: Any
    ) -> Records:
        """The `count` best of `search_trees`, with trees chosen by the ids of their headers.

        The `question` is its arguments from `edges` to `least`.
        """
        with self._lock:
            known = self._trees
            chosen = [(known[k] if k in known else self._add(db, k), a, b) for k, a, b in trees]
            best, batch = np.empty(count, ENTRY), _LEAVES_READ_AT_FIRST
            while True:
                missing = np.empty(batch, np.int64)
                found, missed = kernel()(
                    *self._tables.values(), np.array(chosen), *question, best, missing
                )
                if not missed:
                    return best[:found]
                self._read_leaves(db, np.sort(missing[:missed]))
                batch = min(8 * batch, _MOST_LEAVES_READ)

    def _add(self, db: Connection, key: int) -> int:
        """Read a header, and give its tree's number."""
        tree = unpacked(index_tables.nodes(db, [key])[0], self._shape)
        number, root, first, start = (self._used[k] for k in ("trees", "nodes", "items", "rows"))
        count, parents = len(tree.radii), tree.parents
        nodes, items = np.zeros(count, NODE), np.empty(len(parents), ITEM)
        nodes["children"] = children = np.bincount(parents[1:], minlength=count)
        nodes["depth"] = (np.arange(count) > 0).astype(int) + (parents[:count] > 0)
        nodes["start"] = np.where(nodes["depth"] < 2, start + 1 + children.cumsum() - children, -1)
        nodes["stored"] = key + np.arange(count) - children[0]
        nodes["tree"], nodes["parent"], nodes["radius"] = number, root + parents[:count], tree.radii
        items["id"], items["parent"] = tree.ids, first + parents
        fields = root, first, first + count, first + len(items), tree.radii[1:].max(initial=0)
        self._append(
            trees=np.array([(*fields, 0, 0, 0, 0)], TREE),
            frames=np.array([[tree.origin, tree.scales]]),
            aims=np.zeros((1, 3, self._shape.size + 1), np.float32),
            nodes=nodes,
            centres=tree.centres,
            items=items,
            selected=np.zeros(len(items), np.bool_),
            rows=_rows(tree.records, first, tree.ids[:count], root + np.arange(count)),
            codes=tree.records["codes"],
        )
        room = max(self._used["nodes"] + 2, self._tables["nodes"]["children"].max())
        self._tables["queues"] = np.empty((4, room), ENTRY)
        self._trees[key], self.events = number, self.events + len(items) - count
        return number

    def _read_leaves(self, db: Connection, leaves: Ints) -> None:
        tables, start = self._tables, self._used["rows"]
        nodes = tables["nodes"][leaves]
        counts, trees = nodes["children"], tables["trees"][nodes["tree"]]
        records = members_in(index_tables.nodes(db, nodes["stored"].tolist()), counts, self._shape)
        firsts = trees["first_item"].repeat(counts)
        items = tables["items"].take(firsts + records["member"]["item"], mode="clip")
        if (items["parent"] != firsts + (leaves - trees["root"]).repeat(counts)).any():
            raise DamagedError("its index leaves differ from their headers")
        self._append(
            rows=_rows(records, firsts, items["id"], leaves.repeat(counts)), codes=records["codes"]
        )
        tables["nodes"]["start"][leaves] = start + counts.cumsum() - counts

    def _append(self, **parts: NDArray[Any]) -> None:
        """Add to some tables, all or none. Their room to grow takes no RAM until it is written."""
        used = dict(self._used)
        for name, part in parts.items():
            table, first = self._tables[name], used[name]
            used[name] += len(part)
            if used[name] > len(table):
                grown = np.zeros((2 * used[name], *table.shape[1:]), table.dtype)
                grown[:first] = table[:first]
                table = self._tables[name] = grown
            table[first : used[name]] = part
            self.nbytes += part.nbytes
        self._used = used


@cache
def kernel() -> Callable[..., tuple[int, int]]:
    """`search_trees`, compiled or loaded."""
    ints, tables = np.empty(0, np.int64), _no_tables(Shape(1, False)).values()
    question = ints.reshape(0, 3), ints, np.empty((3, 0)), 0.0, 0.0, 0
    return bind(search_trees, *tables, *question, np.empty(0, ENTRY), ints)


def _no_tables(shape: Shape) -> dict[str, NDArray[Any]]:
    """The first arguments of `search_trees`. A table of records is followed by its wide columns."""
    return {
        "trees": np.empty(0, TREE),
        "frames": np.empty((0, 2, shape.size)),
        "aims": np.empty((0, 3, shape.size + 1), np.float32),
        "nodes": np.empty(0, NODE),
        "centres": np.empty((0, shape.centre_size), np.float32),
        "items": np.empty(0, ITEM),
        "selected": np.empty(0, np.bool_),
        "rows": np.empty(0, ROW),
        "codes": np.empty((0, shape.code_bytes), np.uint8),
        "queues": np.empty((4, 0), ENTRY),
    }


def _rows(records: Records, first_items: Ints | int, ids: Ints, nodes: Ints) -> Records:
    rows = np.empty(len(records), ROW)
    rows["id"], rows["node"], rows[list(MEMBER.names or ())] = ids, nodes, records["member"]
    rows["item"] += first_items
    return rows
