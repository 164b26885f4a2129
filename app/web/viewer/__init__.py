"""The server behind `amicus view`. Its pages are in `static/`, and their data comes from `page_data/`."""
