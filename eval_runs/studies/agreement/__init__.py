"""A judge's agreement with human labels: measuring it, fitting weights, and comparing modes."""
