"""An item's files: finding, opening and indexing them."""
