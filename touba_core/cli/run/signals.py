from touba_core.runner.events import EXIT_CANCELLED as EXIT_CANCELLED
