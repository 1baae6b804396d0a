"""Assay for other programs: an OpenAI-compatible server, and an MCP server."""
