"""Every triage, kept whole in SQLite."""

from reprobisect.repro_store.fingerprints import fingerprints
from reprobisect.repro_store.store import Entry, Recheck, Record, Store

__all__ = ["Entry", "Recheck", "Record", "Store", "fingerprints"]
