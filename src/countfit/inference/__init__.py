"""Tables, intervals and tests from a Result."""
