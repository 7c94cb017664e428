"""An MCP server on stdio with one tool. It refuses to start while a file called `mcp-down` exists."""

import os
import sys

if os.path.exists("mcp-down"):
    sys.exit(1)

from mcp.server import MCPServer

server = MCPServer("clock")


@server.tool()
def tick() -> str:
    """Tick."""
    return "tock"


server.run()
