"""`slow://FOLDER`: a folder that hardist takes for an object store, and that answers every request late.

It costs far less processor time than a server and its clients would.
"""

import time
from typing import Any

import fsspec
from fsspec.implementations.local import LocalFileSystem

LATENCY = 0.02


class SlowFiles(LocalFileSystem):
    protocol = "slow"

    def __init__(self, **options: Any) -> None:
        super().__init__(auto_mkdir=True, **options)

    @classmethod
    def _strip_protocol(cls, path: str) -> str:
        return str(super()._strip_protocol(path.removeprefix("slow://") if isinstance(path, str) else path))

    def cat_file(self, *arguments: Any, **options: Any) -> Any:
        time.sleep(LATENCY)
        return super().cat_file(*arguments, **options)

    def get_file(self, *arguments: Any, **options: Any) -> Any:
        time.sleep(LATENCY)
        return super().get_file(*arguments, **options)

    def pipe_file(self, *arguments: Any, **options: Any) -> Any:
        time.sleep(LATENCY)
        return super().pipe_file(*arguments, **options)

    def ls(self, *arguments: Any, **options: Any) -> Any:
        time.sleep(LATENCY)
        return super().ls(*arguments, **options)


fsspec.register_implementation("slow", SlowFiles)
