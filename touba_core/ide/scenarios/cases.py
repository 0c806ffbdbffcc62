from touba_core.runner.scenarios import Case as Case
from touba_core.runner.scenarios import ScenarioMessage
from touba_core.runner.scenarios import prepared as prepared
from touba_core.runner.scenarios import statements_of as statements_of

Finding = ScenarioMessage
