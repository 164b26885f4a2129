"""Human review of verdicts: the review queue, and the use of reviews as labels and examples."""
