"""The files of annotation tools: a module for each format, which `registry` lists."""

from hardist.io.annotations.registry import TOOLS, export

__all__ = ["TOOLS", "export"]
