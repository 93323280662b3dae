"""`bench findings` and `bench replay`: keeping successful attacks, and sending them again."""
