"""Items and pairs, from files as people save them or from Python."""
