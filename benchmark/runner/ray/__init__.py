"""The Ray engine. Workers run trials; the desk and the memory stay on the driver."""
