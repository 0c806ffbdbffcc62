import type { Parts } from "../shared/parts";

export function registerAuthority(parts: Parts): void {
  void parts;
}
