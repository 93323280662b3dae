"""From a matrix file to the trials that it asks for."""
