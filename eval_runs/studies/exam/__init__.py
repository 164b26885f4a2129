"""`amicus exam`: tests candidate judges without labels, and forms a panel of those that pass."""
