"""`amicus rubric tune`: rewords a rubric so that the judge agrees better with human labels."""
