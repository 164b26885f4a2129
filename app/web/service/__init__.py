"""The HTTP service behind `amicus serve`."""
