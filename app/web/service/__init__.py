"""Live scoring over HTTP and from a pipe."""
