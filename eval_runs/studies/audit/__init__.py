"""`amicus audit`: tests a judge for biases."""
