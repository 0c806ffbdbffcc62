from touba_core.runner.scenarios import check_target as check_target
from touba_core.runner.scenarios import files_for as files_for
from touba_core.runner.scenarios import staleness as staleness
from touba_core.runner.scenarios import write_scenario as write_scenario
