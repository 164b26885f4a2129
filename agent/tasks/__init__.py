"""What a judge can do with a row: score, compare, rank or chat. Start reading at `score.py`."""
