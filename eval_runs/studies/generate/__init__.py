"""`amicus generate`: test questions from a folder of documents."""
