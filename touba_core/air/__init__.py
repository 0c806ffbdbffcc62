"""AIR, the JSON contract between compiler and runtime. It knows nothing of Touba's source text."""
