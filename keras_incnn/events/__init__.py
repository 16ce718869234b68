"""From a model's answers for windows to events in a log, in NumPy and pandas alone."""
