"""Results computed from a stored run: summaries, slices, diffs, gates and exports."""
