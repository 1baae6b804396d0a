"""Ready-made tools. An agent has only those that you give it.

await agent("Fix the typo in README.md.", tools=[read_file, edit_file])
"""

from assay.tools.files import edit_file, list_files, read_file, search_files, write_file
from assay.tools.mcp import mcp_server
from assay.tools.shell import confined, run_command, run_python

__all__ = [
    "confined",
    "edit_file",
    "list_files",
    "mcp_server",
    "read_file",
    "run_command",
    "run_python",
    "search_files",
    "write_file",
]
