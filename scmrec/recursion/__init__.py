"""The paper's Algorithm 1: partition, match the parts, and recurse, once both sides lie in one space."""

from scmrec.recursion._descent import descend
from scmrec.recursion._leaves import Piece, assemble
from scmrec.recursion._sparse import thin

__all__ = ["Piece", "assemble", "descend", "thin"]
