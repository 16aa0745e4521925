"""What is carried across a coupling: votes, their confidence, novelty and values."""

from scmrec.transfer._confidence import Confidence, confidence
from scmrec.transfer._novelty import novelty
from scmrec.transfer._project import project
from scmrec.transfer._vote import Vote, vote

__all__ = ["Confidence", "Vote", "confidence", "novelty", "project", "vote"]
