"""A run on a Ray cluster. Start reading at `driver.py`."""
