"""Tools that measure the item itself, and so need no arguments from the judge."""
