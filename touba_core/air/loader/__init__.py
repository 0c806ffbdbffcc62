"""Reads an AIR document from anywhere, and refuses one that breaks the contract."""

from touba_core.air.loader.parsing import MAX_BYTES, AirError, Contract
from touba_core.air.loader.stages import Loaded, load

__all__ = ["MAX_BYTES", "AirError", "Contract", "Loaded", "load"]
