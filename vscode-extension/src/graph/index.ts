import type { Parts } from "../shared/parts";

export function registerGraph(parts: Parts): void {
  void parts;
}
