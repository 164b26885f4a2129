"""Parses a judge's reply into scores, reasons and tool calls. Start reading at `parser.py`."""
