import type { Parts } from "../shared/parts";

export function registerRuns(parts: Parts): void {
  void parts;
}
