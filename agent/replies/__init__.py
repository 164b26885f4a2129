"""From a judge's reply to its tool calls and scores."""
