"""Navigation: references, highlights, type definitions, the call hierarchy and workspace symbols."""
