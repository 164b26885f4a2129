"""Reading items, the batch loop, the run store and exports."""
