import type { Parts } from "../shared/parts";

export function registerAirPreviews(parts: Parts): void {
  void parts;
}
