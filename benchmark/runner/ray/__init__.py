"""The Ray engine. Workers run trials; the scheduler and the memory stay on the driver."""
