import type { Parts } from "../shared/parts";

export function registerDebugger(parts: Parts): void {
  void parts;
}
