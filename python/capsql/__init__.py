"""Capacity planning in SQL, from Python.

Each call runs the capsql binary. Tables go in and come out as Arrow.
"""

from ._binary import CapsqlWarning, Error, find_binary
from ._session import Options, Session, run, sql
from ._values import Argument, Data, Frame

__all__ = ["Argument", "CapsqlWarning", "Data", "Error", "Frame", "Options", "Session", "find_binary", "run", "sql"]
