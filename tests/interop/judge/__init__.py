"""Real brokers judge verify and repair on stores that are harmed at random. See ../README.md."""
