"""What a run comes to: summaries, differences and gates."""
