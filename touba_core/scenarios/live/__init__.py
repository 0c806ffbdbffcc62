"""Live tests: scenarios in which a real model decides for the agents."""
