"""What an algorithm needs in order to resume, with no storage in sight."""

import json
from collections.abc import Callable
from typing import Any

import numpy as np

from hardist.core.arrays import Arrays


class Checkpoints:
    """Arrays that outlive an interrupted run, named within one method, its settings and its training clips.

    This class keeps nothing. `hardist.store.checkpoints.StoredCheckpoints` keeps them in OUT.
    """

    def get(self, name: str) -> Arrays | None:
        return None

    def put(self, name: str, arrays: Arrays) -> None:
        return None

    def within(self, *key: Any) -> "Checkpoints":
        """Return the checkpoints of the same training clips under `key`, in place of the method's settings."""
        return self

    def of_part(self, *key: Any) -> "Checkpoints":
        """Return the checkpoints of other training clips, which `key` says how to make from these."""
        return self

    def cached(self, name: str, compute: Callable[[], Arrays]) -> Arrays:
        """Load the arrays saved under `name`, or compute and save them if there are none."""
        arrays = self.get(name)
        if arrays is None:
            arrays = compute()
            self.put(name, arrays)
        return arrays

    def cached_json(self, name: str, compute: Callable[[], Any]) -> Any:
        """Do as `cached` does, for a value that JSON can hold."""
        return json.loads(self.cached(name, lambda: _as_arrays(compute()))["json"].tobytes())

    def put_json(self, name: str, value: Any) -> None:
        """Replace what `cached_json` keeps."""
        self.put(name, _as_arrays(value))


def _as_arrays(value: Any) -> Arrays:
    return {"json": np.frombuffer(json.dumps(value).encode(), np.uint8)}
