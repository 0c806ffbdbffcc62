"""Everything between "run this" and the runtime, written once for all front ends."""
