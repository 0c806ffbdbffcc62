from touba_core.runner.events import exit_code as exit_code
