"""Assistant evaluators: what a judge can consult."""

from amicus.tools.base import Card, Tool
from amicus.tools.registry import find_tool, tool_names

__all__ = ["Card", "Tool", "find_tool", "tool_names"]
