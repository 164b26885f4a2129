"""The ways to run a batch: in this process, live as items arrive, through the Batch API, or on Ray."""
