import type { Parts } from "../shared/parts";

export function registerScenarios(parts: Parts): void {
  void parts;
}
