"""What is carried across a coupling: votes, their confidence, novelty and values."""

from scmrec.transfer._confidence import confidence
from scmrec.transfer._novelty import familiarity, novelty
from scmrec.transfer._project import project
from scmrec.transfer._vote import Vote, vote

__all__ = ["Vote", "confidence", "familiarity", "novelty", "project", "vote"]
