"""Statistics: pure functions from arrays of counts to numbers, with objectives as the unit."""
